//! Sends each client's bytes back to it.
//!
//! ```text
//! cargo run --example echo_server [ADDRESS]
//! nc 127.0.0.1 7000
//! ```

use std::io;
use std::time::Duration;

use tendu::net::TcpListener;

#[tendu::main]
async fn main() -> io::Result<()> {
    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:7000")).await?;
    println!("listening on {}", listener.local_addr()?);

    loop {
        match listener.accept().await {
            Ok((mut stream, peer)) => {
                tendu::spawn(async move {
                    let (reader, mut writer) = stream.split();
                    match tendu::io::copy(reader, &mut writer).await {
                        Ok(bytes) => println!("{peer}: echoed {bytes} bytes"),
                        Err(error) => eprintln!("{peer}: {error}"),
                    }
                });
            }
            // Usually "too many open files", which passes when some clients leave.
            Err(error) => {
                eprintln!("cannot accept: {error}");
                tendu::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
