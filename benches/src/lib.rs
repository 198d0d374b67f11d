//! Times Tendu beside Tokio and smol.
