//! HTTP clients that tell blocking requests from the others, which `wrk` cannot.
//!
//! The server must answer `/` and `/block` with a body that ends in its only `!`.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use polling::{Event, Events, PollMode, Poller};

use crate::{Waits, Window};

/// What one thread of clients saw in the window.
#[derive(Debug)]
pub struct Report {
    /// Answers to `/block`.
    pub blocking: usize,
    /// The waits for `/`.
    pub waits: Waits,
    /// The CPU time of the clients' thread.
    pub cpu: Duration,
}

/// A keep-alive connection, with one request in flight at most.
#[derive(Debug)]
pub struct Connection {
    stream: TcpStream,
    sent: Instant,
    blocks: bool,
}

impl Connection {
    /// Returns once the server has answered, so that the listener's backlog cannot overflow.
    pub fn open(address: SocketAddr) -> Connection {
        let mut connection = Connection {
            stream: TcpStream::connect(address).unwrap(),
            sent: Instant::now(),
            blocks: false,
        };
        connection.stream.set_nodelay(true).unwrap();
        connection.send(false);
        connection.receive();
        connection
    }

    fn send(&mut self, blocks: bool) {
        let request: &[u8] = match blocks {
            true => b"GET /block HTTP/1.1\r\nHost: localhost\r\n\r\n",
            false => b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        };
        (self.sent, self.blocks) = (Instant::now(), blocks);
        self.stream.write_all(request).unwrap();
    }

    fn receive(&mut self) {
        let (mut buffer, mut length) = ([0; 512], 0);
        while !buffer[..length].ends_with(b"!") {
            let count = self.stream.read(&mut buffer[length..]).unwrap();
            assert!(count > 0, "the answer is incomplete");
            length += count;
        }
        assert!(buffer.starts_with(b"HTTP/1.1 200"));
    }

    /// Asks for `/`, with a pause of [`Waits::GAP`] after each answer.
    pub fn trickle(mut self, window: Window) -> Report {
        let mut waits = Waits::new(window);
        let cpu = window.repeat(|| {
            thread::sleep(Waits::GAP);
            self.send(false);
            self.receive();
            waits.record_with_missed(self.sent, Instant::now());
        });
        Report {
            blocking: 0,
            waits,
            cpu,
        }
    }
}

/// Keeps a request in flight on each connection. One in `one_in` is for `/block`.
pub fn flood(mut connections: Vec<Connection>, one_in: usize, window: Window) -> Report {
    let (poller, mut events) = (Poller::new().unwrap(), Events::new());
    let mut blocks = (0..one_in).map(|index| index == 0).cycle();
    for (key, connection) in connections.iter_mut().enumerate() {
        let event = Event::readable(key);
        // SAFETY: the stream is deleted from the poller below, before it is dropped.
        unsafe { poller.add_with_mode(&connection.stream, event, PollMode::Level) }.unwrap();
        connection.send(blocks.next().unwrap());
    }
    let (mut blocking, mut waits) = (0, Waits::new(window));
    let mut in_flight = connections.len();
    let mut step = || {
        if in_flight > 0 {
            events.clear();
            poller.wait(&mut events, None).unwrap();
            for event in events.iter() {
                let connection = &mut connections[event.key];
                connection.receive();
                let now = Instant::now();
                if connection.blocks {
                    blocking += usize::from(window.contains(now));
                } else {
                    waits.record_with_missed(connection.sent, now);
                }
                if now < window.until {
                    connection.send(blocks.next().unwrap());
                } else {
                    in_flight -= 1;
                }
            }
        }
        in_flight > 0
    };
    let cpu = window.repeat(|| _ = step());
    // A request that is still waiting at the end counts too.
    while step() {}
    for connection in &connections {
        poller.delete(&connection.stream).unwrap();
    }
    Report {
        blocking,
        waits,
        cpu,
    }
}
