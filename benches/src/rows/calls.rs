//! Single calls beside their twins in Tokio: the rest of `sync`, `select!`, local tasks and `AsyncFd`.

use std::future::pending;
use std::hint::black_box;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rt::io::unix::AsyncFd;
use rt::runtime::{Builder, Handle};
use rt::sync::{Mutex, Notify, OnceCell, RwLock, Semaphore, SetOnce, broadcast, mpsc, watch};
use rt::task::{LocalSet, spawn_local, yield_now};

use crate::prelude::*;

const LAP: usize = 1000;

/// Adds a row in which one task makes `$state`, and then repeats `$call`.
macro_rules! repeat {
    ($group:ident, $name:expr, $state:pat = $make:expr => $call:expr) => {
        $group.add($name, LEVEL, move || {
            in_task(async move {
                let ($state, mut laps) = ($make, Laps::of(LAP / 10));
                while laps.again() {
                    for _ in 0..LAP / 10 {
                        let _ = black_box($call);
                    }
                }
                laps.sample()
            })
        });
    };
}

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("calls").on_request();
    add_channels(&mut group);
    add_locks(&mut group);
    add_selects(&mut group);
    for (size, tasks) in [("1", 1), ("1000", LAP)] {
        let in_set = move || in_main(LocalSet::new().run_until(local_tasks(tasks, 0)));
        group.add(format!("local-set-spawn-{size}"), LEVEL, in_set);
        let in_set = move || in_main(LocalSet::new().run_until(local_tasks(tasks, 100)));
        group.add(format!("local-set-yield-{size}"), LEVEL, in_set);
        group.add(format!("local-runtime-spawn-{size}"), LEVEL, move || {
            let runtime = Builder::new_current_thread().build_local(Default::default());
            runtime.unwrap().block_on(local_tasks(tasks, 0))
        });
    }
    group.add("local-set-new", LEVEL, || in_main(new_local_sets()));
    for (size, bytes) in [("1", 1), ("32k", 32 << 10)] {
        let echo = move || in_task(async_fd_echo(bytes));
        group.add(format!("async-fd-echo-{size}"), LEVEL, echo);
    }
    repeat!(group, "async-fd-new", () = () => watch_socket(UnixStream::pair().unwrap().0));
    repeat!(group, "handle-id", () = () => Handle::current().id());
    repeat!(group, "worker-index", () = () => rt::runtime::worker_index());
    repeat!(group, "metrics-of-worker", () = () => Handle::current().metrics().worker_park_count(0));
}

fn add_channels(group: &mut Group<'_>) {
    repeat!(group, "mpsc-new", () = () => mpsc::channel::<u64>(16));
    repeat!(group, "mpsc-clone", (tx, _rx) = mpsc::channel::<u64>(16) => tx.clone());
    repeat!(group, "mpsc-weak", (tx, _rx) = mpsc::channel::<u64>(16) => tx.downgrade().upgrade());
    repeat!(group, "mpsc-capacity", (tx, _rx) = mpsc::channel::<u64>(16) => tx.capacity());
    repeat!(group, "mpsc-len", (_tx, rx) = mpsc::channel::<u64>(16) => (rx.len(), rx.is_empty()));
    repeat!(group, "mpsc-try", (tx, mut rx) = mpsc::channel(1) => (tx.try_send(1), rx.try_recv()));
    repeat!(group, "mpsc-try-empty", (_tx, mut rx) = mpsc::channel::<u64>(1) => rx.try_recv());
    repeat!(group, "mpsc-reserve", (tx, mut rx) = mpsc::channel(1) => {
        tx.reserve().await.unwrap().send(1);
        rx.recv().await
    });
    repeat!(group, "mpsc-reserve-owned", (tx, mut rx) = mpsc::channel(1) => {
        tx.clone().reserve_owned().await.unwrap().send(1);
        rx.recv().await
    });
    repeat!(group, "mpsc-send-timeout", (tx, mut rx) = mpsc::channel(1) => {
        (tx.send_timeout(1, NEVER).await, rx.recv().await)
    });
    for count in [1, LAP] {
        let name = format!("mpsc-many-{count}");
        repeat!(group, name, ((tx, mut rx), mut all) = (mpsc::channel(count), Vec::new()) => {
            tx.reserve_many(count).await.unwrap().for_each(|permit| permit.send(1));
            all.clear();
            assert_eq!(rx.recv_many(&mut all, count).await, count);
        });
        let name = format!("broadcast-new-{count}");
        repeat!(group, name, () = () => broadcast::channel::<u64>(count));
    }
    repeat!(group, "broadcast-subscribe", tx = broadcast::Sender::<u64>::new(16) => tx.subscribe());
    repeat!(group, "broadcast-lagged", (tx, mut rx) = broadcast::channel(1) => {
        (tx.send(1), tx.send(2), rx.try_recv(), rx.try_recv())
    });
    repeat!(group, "watch-new", () = () => watch::channel(0));
    repeat!(group, "watch-borrow", (_tx, rx) = watch::channel(0) => *rx.borrow());
    repeat!(group, "watch-has-changed", (_tx, rx) = watch::channel(0) => rx.has_changed());
    repeat!(group, "watch-subscribe", tx = watch::Sender::new(0) => tx.subscribe());
    repeat!(group, "watch-wait-for", (tx, mut rx) = watch::channel(0_u64) => {
        tx.send_modify(|number| *number += 1);
        rx.wait_for(|number| *number > 0).await.is_ok()
    });
}

fn add_locks(group: &mut Group<'_>) {
    repeat!(group, "mutex-try", lock = Mutex::new(1) => lock.try_lock().is_ok());
    repeat!(group, "mutex-owned", lock = Arc::new(Mutex::new(1)) => *lock.clone().lock_owned().await);
    repeat!(group, "rwlock-write", lock = RwLock::new(1) => *lock.write().await);
    repeat!(group, "rwlock-downgrade", lock = RwLock::new(1) => *lock.write().await.downgrade());
    repeat!(group, "semaphore-try", permits = Semaphore::new(1) => permits.try_acquire().is_ok());
    repeat!(group, "semaphore-many-owned", permits = Arc::new(Semaphore::new(LAP)) => {
        permits.clone().acquire_many_owned(LAP as u32).await.is_ok()
    });
    repeat!(group, "notify-nobody", notify = Notify::new() => notify.notify_waiters());
    for count in [1, 100] {
        repeat!(group, format!("notify-waiters-{count}"), notify = Notify::new() => {
            let mut waits = Vec::from_iter((0..count).map(|_| Box::pin(notify.notified())));
            waits.iter_mut().for_each(|wait| _ = wait.as_mut().enable());
            notify.notify_waiters();
            for wait in waits {
                wait.await;
            }
        });
    }
    repeat!(group, "once-cell-init", () = () => *OnceCell::new().get_or_init(async || 1).await);
    repeat!(group, "set-once-set", () = () => black_box(SetOnce::new()).set(1).is_ok());
}

/// One branch has a message, and the others wait, as in the loop of a connection's task.
fn add_selects(group: &mut Group<'_>) {
    repeat!(group, "select-ready", () = () => rt::select! {
        number = async { black_box(1) } => number,
        number = pending() => number,
    });
    let make = || (mpsc::channel(1), watch::channel(0), Notify::new());
    repeat!(group, "select-2", ((tx, mut rx), (_stop, mut stop), _) = make() => {
        tx.try_send(1).unwrap();
        rt::select! {
            message = rx.recv() => message,
            _ = stop.changed() => None,
        }
    });
    let make = move || (make(), broadcast::channel::<u8>(1), mpsc::channel::<u8>(1));
    repeat!(group, "select-6", (((tx, mut rx), mut stop, notify), mut all, mut one) = make() => {
        tx.try_send(1).unwrap();
        rt::select! {
            biased;
            _ = stop.1.changed() => None,
            () = notify.notified() => None,
            _ = all.1.recv() => None,
            _ = one.1.recv() => None,
            () = rt::time::sleep(NEVER) => None,
            message = rx.recv() => message,
        }
    });
}

/// Times each poll of `tasks` local tasks, which yield `yields` times.
async fn local_tasks(tasks: usize, yields: usize) -> Sample {
    let work = async move || {
        for _ in 0..yields {
            yield_now().await;
        }
    };
    let mut laps = Laps::of(LAP * (yields + 1));
    while laps.again() {
        for _ in 0..LAP / tasks {
            for task in Vec::from_iter((0..tasks).map(|_| spawn_local(async move { work().await })))
            {
                task.await.unwrap();
            }
        }
    }
    laps.sample()
}

async fn new_local_sets() -> Sample {
    let mut laps = Laps::of(LAP);
    while laps.again() {
        for _ in 0..LAP {
            let task = async { spawn_local(async {}).await };
            LocalSet::new().run_until(task).await.unwrap();
        }
    }
    laps.sample()
}

fn watch_socket(socket: UnixStream) -> AsyncFd<UnixStream> {
    socket.set_nonblocking(true).unwrap();
    // SAFETY: the stream owns its descriptor, and is not replaced.
    unsafe { AsyncFd::register(socket) }.unwrap()
}

/// Times round trips of `bytes`, which fit in a socket.
async fn async_fd_echo(bytes: usize) -> Sample {
    async fn receive(socket: &AsyncFd<UnixStream>, mut buffer: &mut [u8]) {
        while !buffer.is_empty() {
            let mut ready = socket.readable().await.unwrap();
            if let Ok(count) = ready.try_io(|it| it.get_ref().read(buffer)) {
                buffer = &mut buffer[count.unwrap()..];
            }
        }
    }
    let (near, far) = UnixStream::pair().unwrap();
    let (near, far, mut buffer) = (watch_socket(near), watch_socket(far), vec![7; bytes]);
    let echo = rt::spawn(async move {
        let mut buffer = vec![0; bytes];
        loop {
            receive(&far, &mut buffer).await;
            far.get_ref().write_all(&buffer).unwrap();
        }
    });
    let mut laps = Laps::of(100);
    while laps.again() {
        for _ in 0..100 {
            near.get_ref().write_all(&buffer).unwrap();
            receive(&near, &mut buffer).await;
        }
    }
    let sample = laps.sample();
    rt::cancel::<()>(echo).await;
    sample
}
