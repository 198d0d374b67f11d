//! Sockets beyond the plain echo, child processes and signals.

use std::net::SocketAddr;

use futures::future::join;

use super::echo::{MESSAGE_BYTES, connect, echo_back, round_trip, serve};
use crate::prelude::*;
use crate::rt::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
#[cfg(on_smol)]
use crate::rt::net::unix::{UnixDatagram, UnixStream};
use crate::rt::net::{TcpStream, UdpSocket};
#[cfg(not(on_smol))]
use crate::rt::net::{UnixDatagram, UnixStream};
use crate::rt::process::Command;

/// Round trips in a lap.
const TRIPS: usize = 200;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("sockets");
    group.add("tcp-bulk", LEVEL, || in_task(tcp_bulk()));
    group.add("tcp-churn-one", 1.0, || in_task(churn(1)));
    group.add("tcp-churn-many", 1.0, || in_task(churn(32)));
    group.add("tcp-split-halves", LEVEL, || in_task(split_halves()));
    group.add("tcp-proxy", LEVEL, || in_task(proxy()));
    group.add("tcp-hot-among-idle", LEVEL, || {
        in_task(hot_among_idle(4000))
    });
    group.add("udp-round-trip", 1.0, || in_task(udp()));
    group.add("unix-round-trip", LEVEL, || in_task(unix_round_trips()));
    group.add("unix-bulk", LEVEL, || in_task(unix_bulk()));
    group.add("unix-datagram", LEVEL, || in_task(unix_datagrams()));

    let mut group = rows.group("processes");
    group.add("child-status", 1.0, || in_task(child_status()));
    group.add("child-output", 1.0, || in_task(child_output()));
    // smol has no signals.
    #[cfg(not(on_smol))]
    {
        group.add("signal-round-trip", LEVEL, || {
            in_task(signals::round_trips())
        });
        group.add("ctrl-c-each-round", LEVEL, || {
            in_task(signals::ctrl_c_each_round())
        });
    }
}

async fn round_trips(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> Sample {
    let mut laps = Laps::of(TRIPS);
    while laps.again() {
        for trip in 0..TRIPS {
            round_trip(&mut stream, trip as u8).await;
        }
    }
    laps.sample()
}

const BLOCK_BYTES: usize = 64 << 10;

async fn flood(mut stream: impl AsyncWrite + Unpin) {
    let block = vec![7; BLOCK_BYTES];
    while stream.write_all(&block).await.is_ok() {}
}

/// The time for each block of a one-way stream.
async fn drain(mut stream: impl AsyncRead + Unpin) -> Sample {
    const BLOCKS: usize = 128;
    let mut block = vec![0; BLOCK_BYTES];
    let mut laps = Laps::of(BLOCKS);
    while laps.again() {
        for _ in 0..BLOCKS {
            stream.read_exact(&mut block).await.unwrap();
            assert_eq!(std::mem::take(&mut block[BLOCK_BYTES - 1]), 7);
        }
    }
    laps.sample()
}

async fn tcp_bulk() -> Sample {
    drain(TcpStream::connect(serve(flood).await).await.unwrap()).await
}

async fn unix_bulk() -> Sample {
    let (near, far) = UnixStream::pair().unwrap();
    rt::spawn(flood(far));
    drain(near).await
}

async fn unix_round_trips() -> Sample {
    let (near, far) = UnixStream::pair().unwrap();
    rt::spawn(echo_back(far));
    round_trips(near).await
}

/// It closes with a reset, because ports that linger would slow whichever runtime comes next.
async fn connect_without_linger(address: SocketAddr) -> TcpStream {
    let stream = connect(address).await;
    rustix::net::sockopt::set_socket_linger(&stream, Some(Duration::ZERO)).unwrap();
    stream
}

/// Connect, one round trip, close.
async fn churn(clients: usize) -> Sample {
    const EACH: usize = 20;
    let address = serve(echo_back).await;
    fan_out_laps(clients, EACH, || async move {
        for _ in 0..EACH {
            drop(connect_without_linger(address).await);
        }
        EACH
    })
    .await
}

fn halves(stream: TcpStream) -> (impl AsyncRead + Unpin, impl AsyncWrite + Unpin) {
    #[cfg(on_smol)]
    return (stream.clone(), stream);
    #[cfg(not(on_smol))]
    stream.into_split()
}

/// One task writes requests while another reads the replies, with a few in flight.
async fn split_halves() -> Sample {
    const IN_FLIGHT: usize = 4;
    let (mut reader, mut writer) = halves(connect(serve(echo_back).await).await);
    let (permit, permits) = async_channel::unbounded();
    (0..IN_FLIGHT).for_each(|_| permit.try_send(()).unwrap());
    rt::spawn(async move {
        while permits.recv().await.is_ok() && writer.write_all(&[7; MESSAGE_BYTES]).await.is_ok() {}
    });
    let mut laps = Laps::of(TRIPS);
    while laps.again() {
        for _ in 0..TRIPS {
            let mut reply = [0; MESSAGE_BYTES];
            reader.read_exact(&mut reply).await.unwrap();
            assert_eq!(reply, [7; MESSAGE_BYTES]);
            permit.try_send(()).unwrap();
        }
    }
    laps.sample()
}

/// Round trips through a task that holds two sockets.
async fn proxy() -> Sample {
    async fn relay(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) {
        let mut buffer = [0; 1024];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            to.write_all(&buffer[..count]).await.unwrap();
        }
    }
    async fn forward(client: TcpStream, upstream: SocketAddr) {
        let (client, server) = (halves(client), halves(connect(upstream).await));
        join(relay(client.0, server.1), relay(server.0, client.1)).await;
    }
    let upstream = serve(echo_back).await;
    round_trips(connect(serve(move |client| forward(client, upstream)).await).await).await
}

async fn hot_among_idle(idle: usize) -> Sample {
    if !system::allow_descriptors(2 * idle + 100) {
        return Sample::skipped("the limit on open files is too low");
    }
    let address = serve(echo_back).await;
    let mut others = Vec::new();
    for _ in 0..idle {
        others.push(connect_without_linger(address).await);
    }
    round_trips(connect(address).await).await
}

/// The datagram types share no trait.
macro_rules! datagram_round_trips {
    ($socket:ident) => {{
        let mut laps = Laps::of(TRIPS);
        while laps.again() {
            for trip in 0..TRIPS {
                let mut reply = [0; 1024];
                $socket.send(&[trip as u8; MESSAGE_BYTES]).await.unwrap();
                let len = $socket.recv(&mut reply).await.unwrap();
                assert_eq!(reply[..len], [trip as u8; MESSAGE_BYTES]);
            }
        }
        laps.sample()
    }};
}

async fn udp() -> Sample {
    let server = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let client = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    client.connect(server.local_addr().unwrap()).await.unwrap();
    rt::spawn(async move {
        let mut buffer = [0; 1024];
        while let Ok((len, sender)) = server.recv_from(&mut buffer).await {
            server.send_to(&buffer[..len], sender).await.unwrap();
        }
    });
    datagram_round_trips!(client)
}

async fn unix_datagrams() -> Sample {
    let (client, server) = UnixDatagram::pair().unwrap();
    rt::spawn(async move {
        let mut buffer = [0; 1024];
        while let Ok(len) = server.recv(&mut buffer).await {
            server.send(&buffer[..len]).await.unwrap();
        }
    });
    datagram_round_trips!(client)
}

async fn child_status() -> Sample {
    let mut laps = Laps::of(1);
    while laps.again() {
        assert!(Command::new("true").status().await.unwrap().success());
    }
    laps.sample()
}

async fn child_output() -> Sample {
    let mut laps = Laps::of(1);
    while laps.again() {
        assert_eq!(
            Command::new("echo")
                .arg("hi")
                .output()
                .await
                .unwrap()
                .stdout,
            b"hi\n"
        );
    }
    laps.sample()
}

#[cfg(not(on_smol))]
mod signals {
    use rustix::process::{Signal, getpid, kill_process};

    use super::TRIPS;
    use crate::prelude::*;
    use crate::rt::signal::unix::{SignalKind, signal};

    /// Two tasks that answer each other's signals.
    pub async fn round_trips() -> Sample {
        let mut pings = signal(SignalKind::user_defined1()).unwrap();
        let mut pongs = signal(SignalKind::user_defined2()).unwrap();
        let pid = getpid();
        rt::spawn(async move {
            while pings.recv().await.is_some() {
                kill_process(pid, Signal::USR2).unwrap();
            }
        });
        let mut laps = Laps::of(TRIPS);
        while laps.again() {
            for _ in 0..TRIPS {
                kill_process(pid, Signal::USR1).unwrap();
                pongs.recv().await.unwrap();
            }
        }
        laps.sample()
    }

    /// What a `select!` loop pays to make, poll and drop a `ctrl_c()` each round.
    pub async fn ctrl_c_each_round() -> Sample {
        let mut laps = Laps::of(TRIPS);
        while laps.again() {
            for _ in 0..TRIPS {
                let mut interrupted = std::pin::pin!(rt::signal::ctrl_c());
                let poll = |cx: &mut std::task::Context<'_>| {
                    std::task::Poll::Ready(interrupted.as_mut().poll(cx))
                };
                assert!(std::future::poll_fn(poll).await.is_pending());
            }
        }
        laps.sample()
    }
}
