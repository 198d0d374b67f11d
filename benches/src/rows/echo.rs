//! Small requests and replies over loopback TCP.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::prelude::*;
use crate::rt::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use crate::rt::net::{TcpListener, TcpStream};

pub const MESSAGE_BYTES: usize = 64;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("messages");
    group.add("echo-one", 1.0, || in_task(echo(1)));
    group.add("echo-many", 1.0, || in_task(echo(200)));
    group
        .add("echo-across-workers", LEVEL, echo_across_workers)
        .workers(2);
    group.add("server-cpu", 1.08, server_cpu).workers(1);
}

/// Listens on a free loopback port, and gives each connection a task.
pub async fn serve<F>(connection: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = ()> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    rt::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            stream.set_nodelay(true).unwrap();
            rt::spawn(connection(stream));
        }
    });
    address
}

/// The buffer is larger than a message, as in a server that cannot know what will come.
pub async fn echo_back(mut stream: impl AsyncRead + AsyncWrite + Unpin) {
    let mut buffer = [0; 1024];
    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
        stream.write_all(&buffer[..count]).await.unwrap();
    }
}

/// Returns once the server has answered, so that the listener's backlog cannot overflow.
pub async fn connect(address: SocketAddr) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.set_nodelay(true).unwrap();
    round_trip(&mut stream, 0).await;
    stream
}

pub async fn round_trip(stream: &mut (impl AsyncRead + AsyncWrite + Unpin), byte: u8) {
    let mut reply = [!byte; MESSAGE_BYTES];
    stream.write_all(&[byte; MESSAGE_BYTES]).await.unwrap();
    stream.read_exact(&mut reply).await.unwrap();
    assert_eq!(reply, [byte; MESSAGE_BYTES]);
}

/// One connection whose two ends first wait on different workers, as a burst may leave them.
fn echo_across_workers() -> Sample {
    const TRIPS: usize = 200;
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    let wait_for = |count| {
        while RUNNING.load(Relaxed) < count {
            std::hint::spin_loop();
        }
    };
    let meet = move || {
        RUNNING.fetch_add(1, Relaxed);
        wait_for(2);
    };
    in_main(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut near = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        let (far, _) = listener.accept().await.unwrap();
        rt::spawn(async move {
            meet();
            echo_back(far).await;
        });
        wait_for(1);
        let client = rt::spawn(async move {
            meet();
            let mut laps = Laps::of(TRIPS);
            while laps.again() {
                for trip in 0..TRIPS {
                    round_trip(&mut near, trip as u8).await;
                }
            }
            laps.sample()
        });
        client.await.unwrap()
    })
}

/// Each connection keeps one client task for the whole sample, which a channel starts on each lap.
pub async fn echo(connections: usize) -> Sample {
    if !system::allow_descriptors(2 * connections + 100) {
        return Sample::skipped("the limit on open files is too low");
    }
    let each = (5000 / connections).clamp(5, 500);
    let address = serve(echo_back).await;
    let (done, mut finished) = tokio::sync::mpsc::unbounded_channel();
    let mut clients = Vec::new();
    for _ in 0..connections {
        let (mut stream, done) = (connect(address).await, done.clone());
        let (start, mut starts) = tokio::sync::mpsc::unbounded_channel();
        clients.push(start);
        rt::spawn(async move {
            while let Some(()) = starts.recv().await {
                for trip in 0..each {
                    round_trip(&mut stream, trip as u8).await;
                }
                done.send(()).unwrap();
            }
        });
    }
    let mut laps = Laps::of(connections * each);
    while laps.again() {
        clients.iter().for_each(|start| start.send(()).unwrap());
        for _ in 0..connections {
            finished.recv().await.unwrap();
        }
    }
    laps.sample()
}

/// Under a load that comes from another process, so the CPU time is the server's alone.
fn server_cpu() -> Sample {
    let wrk = match wrk::Wrk::pinned() {
        Ok(wrk) => wrk,
        Err(skipped) => return skipped,
    };
    let runtime = rt::start();
    let address = runtime.block_on(serve(answer_http));
    let meter = Meter::start();
    let report = wrk.load(&format!("http://{address}/"), 64, 3 * setup().time);
    meter.per(report.requests as usize).by_cpu()
}

async fn answer_http(mut stream: TcpStream) {
    const RESPONSE: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello";
    let (mut buffer, mut filled) = ([0; 1024], 0);
    while let Ok(count @ 1..) = stream.read(&mut buffer[filled..]).await {
        filled += count;
        if buffer[..filled].ends_with(b"\r\n\r\n") {
            filled = 0;
            if stream.write_all(RESPONSE).await.is_err() {
                return;
            }
        }
    }
}
