//! A program that finds its own blocking call.
//!
//! One of its tasks calls a library that blocks. The runtime reports that while the call is still
//! running, and the other tasks carry on. Then the same work is done as the report advises.
//!
//! ```sh
//! cargo run --example find_blocking
//! ```

use std::error::Error;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tendu::runtime::Builder;
use tendu::task::{self, JoinError, JoinHandle, spawn_blocking};
use tendu::time::{Instant, sleep};

/// Stands in for a database driver, or any other call that looks harmless.
fn exchange_rate() -> f64 {
    thread::sleep(Duration::from_millis(500));
    1.08
}

/// Ticks until `work` is done, and gives the longest time between two ticks.
async fn heartbeat<T>(work: JoinHandle<T>) -> Result<Duration, JoinError> {
    let mut longest = Duration::ZERO;
    while !work.is_finished() {
        let start = Instant::now();
        sleep(Duration::from_millis(1)).await;
        longest = longest.max(start.elapsed());
    }
    work.await.map(|_| longest)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (reporter, reports) = mpsc::channel();
    // One worker, so that the blocking call holds all of them.
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .on_stall(move |stall| _ = reporter.send(stall.clone()))
        .build()?;
    let (handle, named) = (runtime.handle(), |name| task::Builder::new().name(name));

    let invoice = named("invoice").spawn_on(async { 100.0 * exchange_rate() }, handle);
    let ticks = named("heartbeat").spawn_on(heartbeat(invoice), handle);
    println!("The report:\n{}\n", reports.recv()?);
    println!(
        "The dump, while that call is still running:\n{}\n",
        handle.dump()
    );
    println!(
        "The heartbeat's longest gap: {:.1?}\n",
        runtime.block_on(ticks)??
    );

    let before = runtime.metrics().stall_count();
    let fixed = async { spawn_blocking(exchange_rate).await.map(|rate| 100.0 * rate) };
    runtime.block_on(named("invoice").spawn_on(fixed, handle))??;
    let after = runtime.metrics().stall_count() - before;
    println!("Stalls: {before} with the bare call, {after} with it in `spawn_blocking`");
    Ok(())
}
