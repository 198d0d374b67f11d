//! Each runtime's own channels and locks. Three other crates' channels run on Tendu, for scale.
//! Tokio has no channel for many receivers, and uses `async-channel` in that row.

use std::hint::black_box;
use std::sync::Arc;
use std::thread;

use rt::sync::{
    Barrier, Mutex, Notify, OnceCell, RwLock, Semaphore, SetOnce, broadcast, mpsc, oneshot, watch,
};
use rt::task::yield_now;

use super::messages::{ping_pong, request_and_reply};
use crate::prelude::*;

/// Messages or acquisitions in one lap.
const LAP: usize = 48_000;

/// A message's size in words.
const SMALL: usize = 1;
const LARGE: usize = 128;

/// Times messages from `$senders` tasks to one, on any channel with the usual methods.
macro_rules! stream {
    ($channel:expr, $senders:expr, $words:expr) => {
        async move {
            let (sender, mut receiver) = $channel;
            let mut laps = Laps::of(LAP);
            while laps.again() {
                for sender in vec![sender.clone(); $senders] {
                    rt::spawn(async move {
                        for _ in 0..LAP / $senders {
                            sender.send([1_usize; $words]).await.unwrap();
                        }
                    });
                }
                let (receiver, mut sum) = (&mut receiver, 0);
                for _ in 0..LAP {
                    sum += black_box(receiver.recv().await.unwrap())[0];
                }
                assert_eq!(sum, LAP);
            }
            laps.sample()
        }
    };
}

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("channels");
    for (name, senders, target) in [("mpsc-one-sender", 1, 4.0), ("mpsc-12-senders", 12, 5.0)] {
        let own = move || in_task(bounded::<SMALL>(1024, senders));
        group.add(name, target, own).against("Tokio");
        #[cfg(all(on_tendu, feature = "full"))]
        {
            let kanal = move || in_task(stream!(kanal::bounded_async(1024), senders, SMALL));
            group.add(name, target, kanal).contender("kanal");
            let tachyonix = move || in_task(stream!(tachyonix::channel(1024), senders, SMALL));
            group.add(name, target, tachyonix).contender("tachyonix");
            let flume = move || in_task(stream!(Flume::bounded(1024), senders, SMALL));
            group.add(name, target, flume).contender("flume");
        }
    }
    #[cfg(on_tokio)]
    use async_channel as many_receivers;
    #[cfg(on_tendu)]
    use rt::sync::channel as many_receivers;
    group.add("mpmc-12-senders", 1.0, || {
        in_task(stream!(many_receivers::bounded(1024), 12, SMALL))
    });
    group.add("mutex", 3.0, || in_task(mutex(48)));
    group.add("rwlock", 3.0, || in_task(rwlock(48)));
    group.add("semaphore", 2.0, || in_task(semaphore(48)));
    group.add("broadcast", 3.0, || in_task(broadcast::<SMALL>(200, 1)));
    group.add("watch", 2.0, || in_task(watch::<SMALL>(200)));
    group.add("mpsc-idle-memory", 1.0, || memory(0));
    group.add("mpsc-once-full-memory", 1.0, || memory(1000));

    type Shapes<'a> = &'a [(&'a str, fn() -> Sample)];
    let mut group = rows.group("channel-shapes").on_request();
    let on_any_workers: Shapes = &[
        ("mpsc-1", || in_task(bounded::<SMALL>(1, 1))),
        ("mpsc-1-crowd", || in_task(bounded::<SMALL>(1, 12))),
        ("mpsc-1-large", || in_task(bounded::<LARGE>(1, 4))),
        ("mpsc-10000", || in_task(bounded::<SMALL>(10_000, 4))),
        ("mpsc-10000-large", || in_task(bounded::<LARGE>(10_000, 4))),
        ("unbounded", || in_task(unbounded::<SMALL>())),
        ("unbounded-large", || in_task(unbounded::<LARGE>())),
        ("ping-pong", || in_task(ping_pong(200))),
        ("oneshot", || in_task(request_and_reply(100))),
        ("broadcast-1", || in_task(broadcast::<SMALL>(200, 1))),
        ("broadcast-64", || in_task(broadcast::<SMALL>(200, 64))),
        ("broadcast-10000", || in_task(broadcast::<SMALL>(4, 10_000))),
        ("broadcast-large", || in_task(broadcast::<LARGE>(200, 64))),
        ("watch", || in_task(watch::<SMALL>(200))),
        ("watch-large", || in_task(watch::<LARGE>(200))),
        ("mutex", || in_task(mutex(48))),
        ("rwlock", || in_task(rwlock(48))),
        ("semaphore", || in_task(semaphore(48))),
        ("notify", || in_task(notify(48))),
        ("barrier", || in_task(barrier(48))),
    ];
    for &(name, body) in on_any_workers {
        for workers in [1, 2, 16] {
            let name = format!("{name}-on-{workers}");
            group.add(name, 1.0, body).workers(workers);
        }
    }
    let others: Shapes = &[
        ("mpsc-from-thread-1", || in_task(from_thread(1))),
        ("mpsc-from-thread-10000", || in_task(from_thread(10_000))),
        ("mpsc-to-thread-1", || to_thread(1)),
        ("mpsc-to-thread-10000", || to_thread(10_000)),
        ("oneshot-from-thread", ask_from_thread),
        ("mutex-on-threads", mutex_on_threads),
    ];
    for &(name, body) in others {
        group.add(name, 1.0, body);
    }
    add_uncontended(&mut group);
}

/// One task uses each type alone, and never has to wait.
fn add_uncontended(group: &mut Group<'_>) {
    macro_rules! alone {
        ($name:literal, $state:pat = $make:expr => $operation:expr) => {
            group.add(concat!($name, "-uncontended"), 1.0, || {
                in_task(async {
                    let ($state, mut laps) = ($make, Laps::of(1000));
                    while laps.again() {
                        for _ in 0..1000 {
                            let _ = black_box($operation);
                        }
                    }
                    laps.sample()
                })
            });
        };
    }
    alone!("mpsc", (tx, mut rx) = mpsc::channel(1) => (tx.send(1).await, rx.recv().await));
    alone!("unbounded", (tx, mut rx) = mpsc::unbounded_channel() => (tx.send(1), rx.recv().await));
    alone!("broadcast", (tx, mut rx) = broadcast::channel(1) => (tx.send(1), rx.recv().await));
    alone!("watch", (tx, mut rx) = watch::channel(0) => (tx.send(1), rx.changed().await));
    alone!("oneshot", () = () => {
        let (tx, rx) = black_box(oneshot::channel());
        (tx.send(1), rx.await)
    });
    alone!("mutex", lock = Mutex::new(1) => *lock.lock().await);
    alone!("rwlock", lock = RwLock::new(1) => *lock.read().await);
    alone!("semaphore", permits = Semaphore::new(1) => permits.acquire().await.is_ok());
    alone!("notify", notify = Notify::new() => (notify.notify_one(), notify.notified().await));
    alone!("barrier", barrier = Barrier::new(1) => barrier.wait().await);
    alone!("once-cell", cell = OnceCell::new() => cell.get_or_init(async || 1).await);
    alone!("set-once", cell = SetOnce::from(1) => cell.wait().await);
}

/// An end of flume's channel, whose async methods have other names.
#[cfg(all(on_tendu, feature = "full"))]
#[derive(Clone)]
struct Flume<E>(E);

#[cfg(all(on_tendu, feature = "full"))]
impl<T> Flume<flume::Sender<T>> {
    fn bounded(capacity: usize) -> (Self, Flume<flume::Receiver<T>>) {
        let (sender, receiver) = flume::bounded(capacity);
        (Flume(sender), Flume(receiver))
    }

    fn send(&self, message: T) -> flume::r#async::SendFut<'_, T> {
        self.0.send_async(message)
    }
}

#[cfg(all(on_tendu, feature = "full"))]
impl<T> Flume<flume::Receiver<T>> {
    fn recv(&self) -> flume::r#async::RecvFut<'_, T> {
        self.0.recv_async()
    }
}

async fn bounded<const WORDS: usize>(capacity: usize, senders: usize) -> Sample {
    stream!(mpsc::channel(capacity), senders, WORDS).await
}

async fn unbounded<const WORDS: usize>() -> Sample {
    #[derive(Clone)]
    struct Bursts<T>(mpsc::UnboundedSender<T>);
    impl<T> Bursts<T> {
        async fn send(&self, message: T) -> Result<(), mpsc::error::SendError<T>> {
            rt::task::coop::consume_budget().await;
            self.0.send(message)
        }
    }
    let (sender, receiver) = mpsc::unbounded_channel();
    stream!((Bursts(sender), receiver), 4, WORDS).await
}

/// Times `tasks` tasks that each do `$operation` on `$shared` in a loop.
macro_rules! contend {
    ($tasks:expr, $shared:ident, |$round:pat_param| $operation:expr) => {{
        let each = LAP / $tasks;
        fan_out_laps($tasks, each, || {
            let $shared = $shared.clone();
            async move {
                for $round in 0..each {
                    $operation;
                }
                each
            }
        })
        .await
    }};
}

async fn mutex(tasks: usize) -> Sample {
    let lock = Arc::new(Mutex::new(0_u64));
    contend!(tasks, lock, |_| *lock.lock().await += 1)
}

/// One operation in twenty writes.
async fn rwlock(tasks: usize) -> Sample {
    let lock = Arc::new(RwLock::new(0_u64));
    contend!(tasks, lock, |round| match round % 20 {
        0 => *lock.write().await += 1,
        _ => _ = black_box(*lock.read().await),
    })
}

async fn semaphore(tasks: usize) -> Sample {
    let permits = Arc::new(Semaphore::new(8));
    contend!(tasks, permits, |_| {
        let _permit = permits.acquire().await.unwrap();
        yield_now().await;
    })
}

/// The tasks pass one notification round.
async fn notify(tasks: usize) -> Sample {
    let notify = Arc::new(Notify::new());
    notify.notify_one();
    contend!(tasks, notify, |_| {
        notify.notified().await;
        yield_now().await;
        notify.notify_one();
    })
}

async fn barrier(tasks: usize) -> Sample {
    let barrier = Arc::new(Barrier::new(tasks));
    contend!(tasks, barrier, |_| barrier.wait().await)
}

/// Counts down the receivers that have yet to see a round's last message.
#[derive(Default)]
struct Round {
    seen: std::sync::atomic::AtomicUsize,
    done: Notify,
}

impl Round {
    fn arrive(&self, receivers: usize) {
        let seen = self.seen.fetch_add(1, std::sync::atomic::Ordering::AcqRel) + 1;
        if seen.is_multiple_of(receivers) {
            self.done.notify_one();
        }
    }
}

/// Times each receipt. The sender fills the channel and waits for all to have read it, so none lags.
async fn broadcast<const WORDS: usize>(receivers: usize, capacity: usize) -> Sample {
    let (sender, round) = (broadcast::Sender::new(capacity), Arc::new(Round::default()));
    for _ in 0..receivers {
        let (mut receiver, round) = (sender.subscribe(), round.clone());
        rt::spawn(async move {
            while let Ok(message) = receiver.recv().await {
                if black_box::<[usize; WORDS]>(message)[0] == capacity {
                    round.arrive(receivers);
                }
            }
        });
    }
    let mut laps = Laps::of(receivers * capacity);
    while laps.again() {
        for number in 1..=capacity {
            assert_eq!(sender.send([number; WORDS]).unwrap(), receivers);
        }
        round.done.notified().await;
    }
    laps.sample()
}

/// Times each receipt. Every receiver sees every value.
async fn watch<const WORDS: usize>(receivers: usize) -> Sample {
    let (sender, round) = (watch::Sender::new([0; WORDS]), Arc::new(Round::default()));
    for _ in 0..receivers {
        let (mut receiver, round) = (sender.subscribe(), round.clone());
        rt::spawn(async move {
            while receiver.changed().await.is_ok() {
                black_box(*receiver.borrow_and_update());
                round.arrive(receivers);
            }
        });
    }
    let mut laps = Laps::of(receivers);
    while laps.again() {
        sender.send([1_usize; WORDS]).unwrap();
        round.done.notified().await;
    }
    laps.sample()
}

async fn from_thread(capacity: usize) -> Sample {
    let (sender, mut receiver) = mpsc::channel(capacity);
    thread::spawn(move || while sender.blocking_send(1_usize).is_ok() {});
    let mut laps = Laps::of(1000);
    while laps.again() {
        for _ in 0..1000 {
            assert_eq!(receiver.recv().await, Some(1));
        }
    }
    laps.sample()
}

/// Times a thousand calls at a time on this thread.
fn on_this_thread(mut call: impl FnMut()) -> Sample {
    let mut laps = Laps::of(1000);
    while laps.again() {
        (0..1000).for_each(|_| call());
    }
    laps.sample()
}

fn to_thread(capacity: usize) -> Sample {
    let (runtime, (sender, mut receiver)) = (rt::start(), mpsc::channel(capacity));
    runtime.spawn(async move { while sender.send(1_usize).await.is_ok() {} });
    on_this_thread(|| assert_eq!(receiver.blocking_recv(), Some(1)))
}

fn ask_from_thread() -> Sample {
    let (runtime, (server, mut requests)) = (rt::start(), mpsc::unbounded_channel());
    runtime.spawn(async move {
        while let Some(reply) = requests.recv().await {
            oneshot::Sender::send(reply, 1).unwrap();
        }
    });
    on_this_thread(|| {
        let (reply, answer) = oneshot::channel();
        server.send(reply).unwrap();
        assert_eq!(answer.blocking_recv(), Ok(1));
    })
}

/// Two threads take turns, and one of them is timed.
fn mutex_on_threads() -> Sample {
    let running = Mutex::new(true);
    thread::scope(|scope| {
        scope.spawn(|| while *running.blocking_lock() {});
        let sample = on_this_thread(|| assert!(*running.blocking_lock()));
        *running.blocking_lock() = false;
        sample
    })
}

/// The resident bytes of an empty channel that has held `backlog` messages at once.
fn memory(backlog: usize) -> Sample {
    const CHANNELS: usize = 10_000;
    let (before, meter) = (system::resident_bytes(), Meter::start());
    let make = |_| {
        let (sender, mut receiver) = mpsc::channel(1000);
        (0..backlog).for_each(|number| sender.try_send(number).unwrap());
        (0..backlog).for_each(|number| assert_eq!(receiver.try_recv(), Ok(number)));
        (sender, receiver)
    };
    let _channels = black_box(Vec::from_iter((0..CHANNELS).map(make)));
    let bytes = bytes_each(before, CHANNELS);
    meter.per(CHANNELS).figure(bytes, Unit::Bytes)
}
