//! Programs as they are written for Tokio. Nothing here names Tendu: the `[patch]` in the manifest
//! is all that moves them, and every library that they use.

mod actix;
mod clock;
mod grpc;
#[path = "../../../ecosystem/tests/ecosystem/grpc_codec.rs"]
mod grpc_codec;
mod http;
mod patch;
mod postgresql;
mod reports;
mod support;
mod utilities;
mod websockets;
