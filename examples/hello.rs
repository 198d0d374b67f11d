//! Tasks, timers and a blocking job.
//!
//! ```text
//! cargo run --example hello
//! ```

use std::time::Duration;

#[tendu::main]
async fn main() -> Result<(), tendu::task::JoinError> {
    let greeting = tendu::spawn(async {
        tendu::time::sleep(Duration::from_millis(100)).await;
        "Hello"
    });
    let name = tendu::task::spawn_blocking(|| {
        std::thread::sleep(Duration::from_millis(100));
        "world"
    });
    // Both are already running, so this takes 100 ms, not 200.
    println!("{}, {}!", greeting.await?, name.await?);
    Ok(())
}
