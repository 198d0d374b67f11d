//! The whole way from a hidden blocking call to a test that keeps it out.
//!
//! ```sh
//! cargo run --example find_blocking     # notice it, find it and mend it
//! cargo test --example find_blocking    # keep it mended
//! ```

use std::error::Error;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tendu::runtime::Builder;
use tendu::task::{self, spawn_blocking};

/// Stands in for a database driver, or any other call that looks harmless.
fn exchange_rate() -> f64 {
    thread::sleep(Duration::from_millis(500));
    1.08
}

fn convert(amount: f64) -> f64 {
    amount * exchange_rate()
}

async fn invoice() -> f64 {
    convert(100.0)
}

async fn mended_invoice() -> f64 {
    let total = spawn_blocking(|| convert(100.0)).await;
    total.expect("the conversion does not panic")
}

fn main() -> Result<(), Box<dyn Error>> {
    // Without this hook, the report goes to stderr.
    let (reporter, reports) = mpsc::channel();
    let runtime = Builder::new_multi_thread()
        .on_stall(move |stall| _ = reporter.send(stall.clone()))
        .build()?;
    let (handle, named) = (runtime.handle(), || task::Builder::new().name("invoice"));

    let blocking = named().spawn_on(invoice(), handle);
    let report = reports.recv()?;
    println!("1. Notice. The runtime reports the poll while it still runs:\n{report:#}\n");

    match report.call_site() {
        Some(call) => println!("2. Find. The innermost line of this program is {call}\n"),
        None => println!("2. Find. The task was spawned at {}\n", report.location()),
    }
    runtime.block_on(blocking)?;

    let before = runtime.metrics().stall_count();
    let mended = named().spawn_on(mended_invoice(), handle);
    thread::sleep(Duration::from_millis(100));
    let trace = runtime.block_on(handle.trace());
    println!("3. Mend. With `spawn_blocking` the task waits, and holds no thread:\n{trace}\n");
    runtime.block_on(mended)?;
    let after = runtime.metrics().stall_count() - before;
    println!("Stalls: {before} with the bare call, and {after} after the change.\n");

    println!(
        "4. Keep it mended, with the tests at the end of {}.",
        file!()
    );
    Ok(())
}

#[tendu::test(fail_on_stall = true)]
async fn the_mended_invoice_does_not_block() {
    assert_eq!(mended_invoice().await.round(), 108.0);
}

#[tendu::test(fail_on_stall = true)]
#[should_panic = "has been blocked for"]
async fn the_same_test_catches_the_bare_call() {
    assert_eq!(invoice().await.round(), 108.0);
}
