//! `io::unix::AsyncFd` and its guards.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

use tendu::io::unix::{AsyncFd, AsyncFdReadyGuard, AsyncFdReadyMutGuard};
use tendu::io::{Interest, Ready};

use crate::cancel;
use crate::common::{run, runtime, watchdog};

fn pair() -> (AsyncFd<UnixStream>, UnixStream) {
    let (near, far) = UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    // SAFETY: the stream owns its descriptor, and no test replaces it.
    (unsafe { AsyncFd::register(near) }.unwrap(), far)
}

#[test]
fn readiness_lasts_until_a_call_would_block() {
    run(1, async {
        let (mut near, mut far) = pair();
        let unready = near.try_io::<()>(Interest::READABLE, |_| panic!("it is not ready"));
        assert_eq!(unready.unwrap_err().kind(), ErrorKind::WouldBlock);
        cancel(near.readable());
        far.write_all(b"ab").unwrap();
        for expected in *b"ab" {
            let (mut guard, mut byte) = (near.readable_mut().await.unwrap(), [0]);
            let count = guard.try_io(|near| near.get_mut().read(&mut byte));
            assert_eq!((count.unwrap().unwrap(), byte), (1, [expected]));
        }
        // The clearing is void if another event has come meanwhile, and is then made again.
        while let Some(guard) = futures::FutureExt::now_or_never(near.readable()) {
            let mut guard = guard.unwrap();
            let read = guard.try_io(|near| near.get_ref().read(&mut [0]));
            assert!(read.is_err() && guard.ready().is_empty());
        }
        drop(far);
        let end = near.async_io_mut(Interest::READABLE, |near| near.read(&mut [0]));
        assert_eq!(end.await.unwrap(), 0);
        for _ in 0..3 {
            near.readable().await.unwrap().clear_ready();
        }
    });
}

#[tendu::test]
async fn an_old_guard_does_not_clear_newer_readiness() {
    let (near, mut far) = pair();
    far.write_all(b"a").unwrap();
    let mut old = near.readable().await.unwrap();
    near.get_ref().read_exact(&mut [0]).unwrap();
    near.readable().await.unwrap().clear_ready();
    far.write_all(b"b").unwrap();
    near.readable().await.unwrap().retain_ready();
    old.clear_ready();
    near.try_io(Interest::READABLE, |_| Ok(())).unwrap();
}

#[tendu::test(flavor = "current_thread")]
async fn one_direction_is_cleared_without_the_other() {
    let (near, mut far) = pair();
    far.write_all(b"a").unwrap();
    near.readable().await.unwrap().retain_ready();
    near.writable().await.unwrap().retain_ready();
    let both = Interest::READABLE | Interest::WRITABLE;
    let mut guard = near.ready(both).await.unwrap();
    guard.clear_ready_matching(Ready::READABLE);
    assert_eq!(guard.ready(), Ready::WRITABLE);
    cancel(near.readable());
    near.try_io(Interest::WRITABLE, |_| Ok(())).unwrap();
}

#[test]
fn the_value_comes_back_open() {
    run(1, async {
        let (near, mut far) = pair();
        // SAFETY: as in `pair`.
        let near = unsafe { AsyncFd::register(near.into_inner()) }.unwrap();
        far.write_all(b"a").unwrap();
        near.readable().await.unwrap().retain_ready();

        // SAFETY: the call fails, and watches nothing.
        let (value, cause) = unsafe { AsyncFd::register(-1) }.unwrap_err().into_parts();
        assert_eq!((value, cause.raw_os_error()), (-1, Some(libc::EBADF)));
    });
}

#[test]
fn the_shutdown_of_its_runtime_ends_a_wait_on_a_plain_thread() {
    watchdog(|| {
        let (first, second) = (runtime(1), runtime(1));
        let (near, _far) = first.block_on(async { pair() });
        std::thread::scope(|scope| {
            scope.spawn(|| futures::executor::block_on(near.readable()).unwrap_err());
            drop(first);
        });
        second.block_on(near.writable()).unwrap().retain_ready();
    });
}

#[test]
fn types_can_cross_threads() {
    fn shared<T: Send + Sync + Unpin>() {}
    shared::<AsyncFd<UnixStream>>();
    shared::<(AsyncFdReadyGuard<i32>, AsyncFdReadyMutGuard<i32>)>();
    fn sent(_: impl Future + Send) {}
    sent(pair().0.async_io(Interest::READABLE, |_| Ok(())));
}
