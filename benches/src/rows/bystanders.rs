//! Innocent tasks of every kind, and how long they wait for a turn beside a sustained load.
//!
//! A runtime can favour one way of becoming runnable and starve another, so each has a bystander:
//! a timer, a socket, a channel, a finished blocking job, and a spawn from outside.

use std::io::Write;
use std::thread;

use crate::prelude::*;
use crate::rt::io::AsyncReadExt;
use crate::rt::task::JoinHandle;

/// How often the threads are counted.
const COUNT_THREADS_EVERY: Duration = millis(20);

/// The callers that hold their threads.
#[derive(Clone, Copy)]
pub struct Crowd {
    pub size: usize,
    pub hold: Duration,
}

impl Crowd {
    /// The row's own values, unless the command line gives others.
    pub fn or_as_asked(self) -> Crowd {
        Crowd {
            size: setup().crowd.unwrap_or(self.size),
            hold: setup().hold.unwrap_or(self.hold),
        }
    }

    /// Starts a window that is long enough for the workers alone to give each caller a turn.
    pub fn window(self) -> Window {
        let round = self.hold * self.size as u32 / setup().workers as u32;
        Window::after(2 * setup().time, round.max(10 * setup().time))
    }
}

/// What a load adds to the measurement, once it has ended.
pub struct Load {
    /// Calls that ended in the window.
    pub calls: usize,
    /// Threads outside the runtime that made the load.
    pub threads: usize,
    /// Their CPU time in the window.
    pub cpu: Duration,
}

/// What a window showed. Times are in nanoseconds.
pub struct Measured {
    /// Wall and CPU time for each call.
    pub sample: Sample,
    /// The most threads that the runtime had.
    pub threads: usize,
    pub timer_p99: f64,
    /// That of the kind that waited longest.
    pub worst_p99: f64,
}

/// Measures every kind of bystander beside a load. `start` starts the load, and returns a function
/// that waits for its end.
pub fn measure<F: FnOnce() -> Load>(
    runtime: &rt::Runtime,
    crowd: Crowd,
    start: impl FnOnce(Window) -> F,
) -> Measured {
    let listener = runtime.block_on(rt::net::TcpListener::bind("127.0.0.1:0"));
    let listener = listener.unwrap();
    let mut socket = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    socket.set_nodelay(true).unwrap();
    let (stream, _) = runtime.block_on(listener.accept()).unwrap();
    let (channel, messages) = tokio::sync::mpsc::unbounded_channel();

    let window = crowd.window();
    let tasks = [
        ("timer", runtime.spawn(on_timer(window))),
        ("socket", runtime.spawn(on_socket(stream, window))),
        ("channel", runtime.spawn(on_channel(messages, window))),
        ("job", runtime.spawn(on_job(window))),
    ];
    let handle = runtime.handle().clone();
    let outsider = thread::spawn(move || {
        let mut spawned = Vec::new();
        let cpu = window.repeat(|| {
            thread::sleep(Waits::GAP);
            let sent = window.began.elapsed().as_nanos() as u64;
            socket.write_all(&sent.to_le_bytes()).unwrap();
            channel.send(Instant::now()).unwrap();
            spawned.push((Instant::now(), handle.spawn(async { Instant::now() })));
        });
        (spawned, cpu)
    });
    let finish = start(window);

    thread::sleep(window.from.saturating_duration_since(Instant::now()));
    let (mut meter, mut threads) = (Meter::start(), 0);
    let own_cpu = window.repeat(|| {
        threads = threads.max(system::threads());
        thread::sleep(COUNT_THREADS_EVERY.min(window.until - Instant::now()));
    });
    meter.stop();

    let load = finish();
    let (spawned, outsider_cpu) = outsider.join().unwrap();
    meter.discount(own_cpu + outsider_cpu + load.cpu);
    let p99 = |(kind, waits): (_, Waits)| (kind, waits.p99());
    let mut kinds = Vec::from(tasks.map(|(kind, it)| p99((kind, runtime.block_on(it).unwrap()))));
    kinds.push(p99(("spawn", runtime.block_on(on_spawn(spawned, window)))));
    for (kind, p99) in &kinds {
        eprintln!("p99 after a {kind}: {:.0} µs", p99 / 1e3);
    }
    Measured {
        sample: meter.per(load.calls),
        // This thread and the outsider are not the runtime's.
        threads: threads.saturating_sub(2 + load.threads),
        timer_p99: kinds[0].1,
        worst_p99: kinds.iter().map(|&(_, p99)| p99).fold(0.0, f64::max),
    }
}

async fn on_timer(window: Window) -> Waits {
    let (mut waits, mut last) = (Waits::new(window), window.began);
    while last < window.until {
        let due = last + Waits::GAP;
        rt::time::sleep_until(due.into()).await;
        last = Instant::now();
        waits.record_with_missed(due, last);
    }
    waits
}

async fn on_job(window: Window) -> Waits {
    let (mut waits, mut last) = (Waits::new(window), Instant::now());
    waits.record_with_missed(window.began, last);
    while last < window.until {
        let job = rt::task::spawn_blocking(|| {
            thread::sleep(Waits::GAP);
            Instant::now()
        });
        let finished = job.await.unwrap();
        last = Instant::now();
        waits.record_with_missed(finished, last);
    }
    waits
}

/// Each message is the time at which it was sent, in nanoseconds from the start of the warm-up.
async fn on_socket(mut stream: rt::net::TcpStream, window: Window) -> Waits {
    let (mut waits, mut message) = (Waits::new(window), [0; 8]);
    while stream.read_exact(&mut message).await.is_ok() {
        let sent = window.began + Duration::from_nanos(u64::from_le_bytes(message));
        waits.record(sent, Instant::now());
    }
    waits
}

async fn on_channel(
    mut messages: tokio::sync::mpsc::UnboundedReceiver<Instant>,
    window: Window,
) -> Waits {
    let mut waits = Waits::new(window);
    while let Some(sent) = messages.recv().await {
        waits.record(sent, Instant::now());
    }
    waits
}

async fn on_spawn(spawned: Vec<(Instant, JoinHandle<Instant>)>, window: Window) -> Waits {
    let mut waits = Waits::new(window);
    for (sent, task) in spawned {
        waits.record(sent, task.await.unwrap());
    }
    waits
}
