//! Passes each line that a client sends to all the others.
//!
//! ```text
//! cargo run --example chat_server [ADDRESS]
//! nc 127.0.0.1 7001        # in two terminals
//! ```
//!
//! Memory is bounded, and no line is lost: a client that talks faster than the others read is made
//! to wait, and one that stops reading is disconnected.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::select;
use tendu::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tendu::net::tcp::{ReadHalf, WriteHalf};
use tendu::net::{TcpListener, TcpStream};
use tendu::sync::channel::{self, Receiver, Sender};

const LONGEST_LINE: u64 = 1024;
/// Lines that may wait for one client.
const OUTBOX_LINES: usize = 256;
/// How long a client whose socket is full may hold up the room.
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);

/// Each member's outbox. The lock is never held across an `await`, so a plain one is right.
#[derive(Default)]
struct Room(Mutex<HashMap<SocketAddr, Sender<Arc<str>>>>);

impl Room {
    async fn announce(&self, author: SocketAddr, text: &str) {
        let line: Arc<str> = format!("{author} {text}\n").into();
        let mut others = self.0.lock().unwrap().clone();
        others.remove(&author);
        for outbox in others.values() {
            // It fails only if that member has just left.
            let _ = outbox.send(line.clone()).await;
        }
    }
}

#[tendu::main]
async fn main() -> io::Result<()> {
    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:7001")).await?;
    println!("listening on {}", listener.local_addr()?);

    let room = Arc::new(Room::default());
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => drop(tendu::spawn(member(room.clone(), stream, peer))),
            Err(error) => {
                eprintln!("cannot accept: {error}");
                tendu::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn member(room: Arc<Room>, mut stream: TcpStream, peer: SocketAddr) {
    let (outbox, lines) = channel::bounded(OUTBOX_LINES);
    room.0.lock().unwrap().insert(peer, outbox);

    let (reader, writer) = TcpStream::split(&mut stream);
    let (listening, speaking) = (listen(&room, reader, peer), speak(lines, writer));
    if let (Err(error), _) = select(pin!(listening), pin!(speaking)).await.factor_first() {
        eprintln!("{peer}: {error}");
    }

    room.0.lock().unwrap().remove(&peer);
    room.announce(peer, "has left").await;
}

async fn listen(room: &Room, reader: ReadHalf<'_>, peer: SocketAddr) -> io::Result<()> {
    room.announce(peer, "has joined").await;
    let mut reader = BufReader::new(reader);
    let mut line = Vec::new();
    // A longer line is passed on in pieces.
    while (&mut reader)
        .take(LONGEST_LINE)
        .read_until(b'\n', &mut line)
        .await?
        > 0
    {
        // Control characters would let one member drive the others' terminals.
        let text = String::from_utf8_lossy(&line).replace(char::is_control, "");
        room.announce(peer, &format!("says: {text}")).await;
        line.clear();
    }
    Ok(())
}

async fn speak(lines: Receiver<Arc<str>>, mut writer: WriteHalf<'_>) -> io::Result<()> {
    while let Ok(line) = lines.recv().await {
        tendu::time::timeout(WRITE_TIMEOUT, writer.write_all(line.as_bytes())).await??;
    }
    Ok(())
}
