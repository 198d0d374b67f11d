//! The heap bytes that idle channels keep, counted by the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tendu::sync::Semaphore;

use crate::Wait;

thread_local!(static LIVE_BYTES: Cell<isize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        // SAFETY: the caller's promises are the ones that this call needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes that what `make` returns takes, on the heap and in itself.
fn bytes<T>(make: impl FnOnce() -> T) -> isize {
    let before = LIVE_BYTES.get();
    let made = make();
    LIVE_BYTES.get() - before + size_of_val(&made) as isize
}

/// Checks that `$make` takes no more with Tendu's `sync` than with Tokio's.
macro_rules! assert_no_larger {
    ($sync:ident => $($make:expr),+ $(,)?) => {$({
        let own = bytes(|| { use tendu::sync as $sync; $make });
        let peer = bytes(|| { use tokio::sync as $sync; $make });
        assert!(own <= peer, "{}: {own} against {peer}", stringify!($make));
    })+};
}

#[test]
fn a_new_channel_is_no_larger_than_tokios() {
    assert_no_larger!(sync =>
        sync::mpsc::channel::<u64>(10_000),
        sync::mpsc::unbounded_channel::<u8>(),
        sync::oneshot::channel::<u64>(),
        sync::broadcast::channel::<u64>(1),
        sync::broadcast::channel::<u64>(1024),
        sync::watch::channel(0_u64),
    );
}

#[test]
fn a_channel_that_was_full_gives_its_memory_back() {
    macro_rules! drained {
        ($sync:ident, $message:expr, $backlog:expr, $receipts:expr) => {{
            let (sender, mut receiver) = $sync::mpsc::channel($backlog);
            (0..$backlog).for_each(|_| sender.try_send($message).unwrap());
            assert_eq!(
                (0..$receipts).flat_map(|_| receiver.try_recv()).count(),
                $backlog
            );
            (sender, receiver)
        }};
    }
    // With and without a look that finds the channel empty.
    assert_no_larger!(sync =>
        drained!(sync, 0_u8, 100_000, 100_000),
        drained!(sync, 0_u64, 100_000, 100_000),
        drained!(sync, [0_u64; 128], 1000, 1000),
        drained!(sync, 0_u8, 100_000, 100_001),
        drained!(sync, 0_u64, 100_000, 100_001),
        drained!(sync, [0_u64; 128], 1000, 1001),
        drained!(sync, 0_u64, 20, 20),
        drained!(sync, 0_u64, 20, 21),
        drained!(sync, [0_u64; 128], 20, 21),
    );
}

#[test]
fn a_channel_for_many_receivers_gives_its_memory_back() {
    let kept = bytes(|| {
        let (sender, receiver) = tendu::sync::channel::bounded(100_000);
        while sender.try_send(0_u64).is_ok() {}
        while receiver.try_recv().is_ok() {}
        (sender, receiver)
    });
    assert!(kept < 512, "{kept}");
}

#[test]
fn a_queue_of_waiters_shrinks_to_those_that_stay() {
    let semaphore = Semaphore::new(0);
    let queued = || {
        let mut wait = Wait::new(semaphore.acquire());
        wait.poll(false);
        wait
    };
    let kept = bytes(|| {
        let (first, crowd, last) = (
            queued(),
            Vec::from_iter((0..20_000).map(|_| queued())),
            queued(),
        );
        drop(crowd);
        (first, last)
    });
    assert!(kept < 4096, "{kept}");
}

#[test]
fn a_join_set_gives_back_the_memory_of_a_burst() {
    let runtime = tendu::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(async {
        for waits in [false, true] {
            let mut set = tendu::task::JoinSet::new();
            for index in 0..100_000 {
                let survives = index % 5000 == 4999;
                set.spawn(futures::future::OptionFuture::from(
                    survives.then(std::future::pending::<()>),
                ));
            }
            while set.len() > 20 {
                if waits {
                    set.join_next().await;
                } else if set.try_join_next().is_none() {
                    tendu::task::yield_now().await;
                }
            }
            let before = LIVE_BYTES.get();
            set.detach_all();
            let held = before - LIVE_BYTES.get();
            assert!(held < 64 << 10, "{held}");
        }
    });
}
