//! The rows, in the order of the table.

mod actors;
#[cfg(not(on_smol))]
mod bystanders;
#[cfg(all(feature = "full", not(on_smol)))]
mod calls;
#[cfg(not(on_smol))]
mod channels;
mod echo;
#[cfg(feature = "full")]
mod files;
#[cfg(not(on_smol))]
mod groups;
mod guards;
mod latency;
mod messages;
mod offload;
mod operations;
mod quiet;
#[cfg(on_tendu)]
mod scale;
mod shapes;
#[cfg(feature = "full")]
mod sockets;
#[cfg(all(feature = "sqlite", not(on_smol)))]
mod sqlite;
mod stalls;
mod tasks;
mod timers;
#[cfg(not(on_smol))]
mod unwrapped;
#[cfg(all(feature = "web", not(on_smol)))]
mod unwrapped_http;
#[cfg(all(feature = "full", not(on_smol)))]
mod web;

use crate::prelude::*;

/// Every row that this runtime takes part in.
pub fn rows() -> Rows {
    let mut rows = Rows::new(rt::NAME);
    tasks::add(&mut rows);
    timers::add(&mut rows);
    #[cfg(all(feature = "web", not(on_smol)))]
    unwrapped_http::add(&mut rows);
    #[cfg(not(on_smol))]
    unwrapped::add(&mut rows);
    stalls::add(&mut rows);
    offload::add(&mut rows);
    #[cfg(all(feature = "sqlite", not(on_smol)))]
    sqlite::add(&mut rows);
    #[cfg(feature = "full")]
    files::add(&mut rows);
    messages::add(&mut rows);
    #[cfg(not(on_smol))]
    channels::add(&mut rows);
    actors::add(&mut rows);
    #[cfg(not(on_smol))]
    groups::add(&mut rows);
    echo::add(&mut rows);
    #[cfg(all(feature = "full", not(on_smol)))]
    web::add(&mut rows);
    guards::add(&mut rows);
    quiet::add(&mut rows);
    operations::add(&mut rows);
    #[cfg(all(feature = "full", not(on_smol)))]
    calls::add(&mut rows);
    #[cfg(feature = "full")]
    sockets::add(&mut rows);
    latency::add(&mut rows);
    shapes::add(&mut rows);
    #[cfg(on_tendu)]
    scale::add(&mut rows);
    rows
}
