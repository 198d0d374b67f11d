//! Forwards TCP connections to another address, with timeouts and a graceful stop.
//!
//! ```text
//! cargo run --example echo_server
//! cargo run --example tcp_proxy 127.0.0.1:7000 [LISTEN_ADDRESS]
//! nc 127.0.0.1 7002
//! ```
//!
//! Ctrl-C stops it accepting, and gives open connections time to finish. Another cuts that short.

use std::pin::pin;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, io};

use futures::future::{Either, select, try_join};
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::net::tcp::{ReadHalf, WriteHalf};
use tendu::net::{TcpListener, TcpStream};
use tendu::signal::ctrl_c;
use tendu::task::JoinSet;
use tendu::time::{Instant, sleep, sleep_until, timeout};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection ends when no byte has moved, in either direction, for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long open connections may go on after Ctrl-C.
const GRACE: Duration = Duration::from_secs(10);
const BUFFER_BYTES: usize = 16 * 1024;

#[tendu::main]
async fn main() -> io::Result<ExitCode> {
    let Some(upstream) = env::args().nth(1).map(Arc::<str>::from) else {
        eprintln!("usage: tcp_proxy UPSTREAM_ADDRESS [LISTEN_ADDRESS]");
        return Ok(ExitCode::FAILURE);
    };
    let address = env::args().nth(2);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:7002")).await?;
    let stop = pin!(ctrl_c());
    println!(
        "listening on {}, forwarding to {upstream}",
        listener.local_addr()?
    );

    let mut connections = JoinSet::new();
    // `accept` is cancel safe, so no connection is taken and then lost when the signal comes.
    select(stop, pin!(accept_all(listener, upstream, &mut connections)))
        .await
        .factor_first()
        .0?;

    while connections.try_join_next().is_some() {}
    println!("stopping; open connections: {}", connections.len());
    let drain = async { while connections.join_next().await.is_some() {} };
    select(pin!(timeout(GRACE, drain)), pin!(ctrl_c())).await;
    println!("stopped; connections cut: {}", connections.len());
    Ok(ExitCode::SUCCESS)
}

/// Runs until it is dropped, which closes the listener.
async fn accept_all(
    listener: TcpListener,
    upstream: Arc<str>,
    connections: &mut JoinSet<()>,
) -> io::Result<()> {
    loop {
        match listener.accept().await {
            Ok((client, peer)) => {
                let upstream = upstream.clone();
                connections.spawn(async move {
                    match forward(client, &upstream).await {
                        Ok((up, down)) => println!("{peer}: {up} bytes up, {down} down"),
                        Err(error) => eprintln!("{peer}: {error}"),
                    }
                });
            }
            Err(error) => {
                eprintln!("cannot accept: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
        // Otherwise the set would keep every finished task.
        while connections.try_join_next().is_some() {}
    }
}

async fn forward(mut client: TcpStream, upstream: &str) -> io::Result<(usize, usize)> {
    let mut server = timeout(CONNECT_TIMEOUT, TcpStream::connect(upstream)).await??;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;

    let last_active = Mutex::new(Instant::now());
    let (from_client, to_client) = TcpStream::split(&mut client);
    let (from_server, to_server) = TcpStream::split(&mut server);
    let both_ways = try_join(
        relay(from_client, to_server, &last_active),
        relay(from_server, to_client, &last_active),
    );
    match select(pin!(both_ways), pin!(until_idle(&last_active))).await {
        Either::Left((counts, _)) => counts,
        Either::Right(_) => Err(io::Error::new(io::ErrorKind::TimedOut, "idle for too long")),
    }
}

/// Copies one direction and then passes its end on, leaving the other direction open.
async fn relay(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    last_active: &Mutex<Instant>,
) -> io::Result<usize> {
    let (mut buffer, mut total) = (vec![0; BUFFER_BYTES], 0);
    while let count @ 1.. = from.read(&mut buffer).await? {
        *last_active.lock().unwrap() = Instant::now();
        to.write_all(&buffer[..count]).await?;
        total += count;
    }
    to.close().await?;
    Ok(total)
}

async fn until_idle(last_active: &Mutex<Instant>) {
    let deadline = || *last_active.lock().unwrap() + IDLE_TIMEOUT;
    while Instant::now() < deadline() {
        sleep_until(deadline()).await;
    }
}
