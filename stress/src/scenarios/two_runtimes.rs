//! A second runtime, which shuts down while the first goes on using what was made there.

use std::future::pending;
use std::rc::Rc;
use std::thread;
use std::time::Instant;

use futures::FutureExt;
use tendu::net::UnixStream;
use tendu::runtime::{Builder, RuntimeFlavor};
use tendu::sync::oneshot;
use tendu::task::spawn_local;
use tendu::time::{sleep, sleep_until};

use super::sockets::converse;
use super::timers::assert_reached;
use crate::env::Env;

pub(super) async fn inherited_waits(mut env: Env) {
    let ((giving, given), mut other) = (oneshot::channel(), env.fork());
    thread::spawn(move || {
        let runtime = match other.rng.usize(..3) {
            0 => Builder::new_current_thread().build(),
            workers => Builder::new_multi_thread().worker_threads(workers).build(),
        };
        let runtime = runtime.expect("the runtime starts");
        runtime.block_on(async {
            if runtime.handle().runtime_flavor() == RuntimeFlavor::CurrentThread {
                let token = Rc::new(other.token());
                spawn_local(pending::<()>().map(|()| drop(token)));
            }
            let deadline = Instant::now() + other.time(3_000);
            // One poll of each ties it to this runtime.
            let made = other.spawn(|_| async move {
                let pair = UnixStream::pair().expect("a socket pair");
                let _ = (
                    pair.0.readable().now_or_never(),
                    pair.1.readable().now_or_never(),
                );
                let mut timer = Box::pin(sleep_until(deadline.into()));
                let _ = timer.as_mut().now_or_never();
                (pair, timer, deadline)
            });
            let made = made.await.expect("its runtime is running");
            let _ = giving.send((made, other.spawn(|_| pending::<()>())));
            sleep(other.time(2_000)).await;
        });
        // A current-thread runtime now serves nothing, and is not yet shut down either.
        thread::sleep(other.time(2_000));
    });

    let ((pair, timer, deadline), stays) = env.ok(given.await).await;
    let waiting = env.spawn(|_| async move {
        timer.await;
        assert_reached(deadline);
    });
    converse(&mut env, pair).await;
    env.join(waiting).await;
    assert!(stays.await.is_err_and(|error| error.is_cancelled()));
}
