//! The rows, in the order of the table.

#[cfg(not(on_tendu))]
mod echo;
mod guards;
mod latency;
mod messages;
mod offload;
mod operations;
#[cfg(not(on_tendu))]
mod quiet;
#[cfg(any())]
mod scale;
#[cfg(not(on_tendu))]
mod shapes;
mod stalls;
mod tasks;
mod timers;

use crate::prelude::*;

/// Every row that this runtime takes part in.
pub fn rows() -> Rows {
    let mut rows = Rows::new(rt::NAME);
    tasks::add(&mut rows);
    timers::add(&mut rows);
    stalls::add(&mut rows);
    offload::add(&mut rows);
    messages::add(&mut rows);
    #[cfg(not(on_tendu))]
    echo::add(&mut rows);
    guards::add(&mut rows);
    #[cfg(not(on_tendu))]
    quiet::add(&mut rows);
    operations::add(&mut rows);
    latency::add(&mut rows);
    #[cfg(not(on_tendu))]
    shapes::add(&mut rows);
    #[cfg(any())]
    scale::add(&mut rows);
    rows
}
