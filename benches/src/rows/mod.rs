//! The rows, in the order of the table.

#[cfg(not(on_tendu))]
mod echo;
mod guards;
#[cfg(not(on_tendu))]
mod latency;
mod messages;
mod offload;
#[cfg(not(on_tendu))]
mod operations;
#[cfg(not(on_tendu))]
mod quiet;
#[cfg(any())]
mod scale;
#[cfg(not(on_tendu))]
mod shapes;
#[cfg(not(on_tendu))]
mod stalls;
mod tasks;
#[cfg(not(on_tendu))]
mod timers;

use crate::prelude::*;

/// Every row that this runtime takes part in.
pub fn rows() -> Rows {
    let mut rows = Rows::new(rt::NAME);
    tasks::add(&mut rows);
    #[cfg(not(on_tendu))]
    timers::add(&mut rows);
    #[cfg(not(on_tendu))]
    stalls::add(&mut rows);
    offload::add(&mut rows);
    messages::add(&mut rows);
    #[cfg(not(on_tendu))]
    echo::add(&mut rows);
    guards::add(&mut rows);
    #[cfg(not(on_tendu))]
    quiet::add(&mut rows);
    #[cfg(not(on_tendu))]
    operations::add(&mut rows);
    #[cfg(not(on_tendu))]
    latency::add(&mut rows);
    #[cfg(not(on_tendu))]
    shapes::add(&mut rows);
    #[cfg(any())]
    scale::add(&mut rows);
    rows
}
