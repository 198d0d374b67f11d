//! The channels and locks of `tendu::sync`.

#[path = "../common/mod.rs"]
mod common;

mod budget;
mod channel_models;
mod fair_models;
mod guards;
mod memory;
mod misuse;
mod signal_models;
mod threads;

use std::ops::Range;
use std::pin::Pin;
use std::task::Poll;

use fastrand::Rng;
use tokio_test::task::{self, Spawn};

const SEEDS: Range<u64> = 0..300;

/// Runs `case` with each seed, and names the one that fails.
fn for_each_seed(case: impl Fn(&mut Rng)) {
    struct Seed(u64);
    impl Drop for Seed {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("failed with seed {}", self.0);
            }
        }
    }
    for seed in SEEDS.map(Seed) {
        case(&mut Rng::with_seed(seed.0));
    }
}

/// Removes a random item.
fn take_any<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    (!items.is_empty()).then(|| items.remove(rng.usize(..items.len())))
}

/// A future that a test polls by hand.
struct Wait<'a, T> {
    task: Spawn<Pin<Box<dyn Future<Output = T> + 'a>>>,
    polled: bool,
}

impl<'a, T> Wait<'a, T> {
    fn new(future: impl Future<Output = T> + 'a) -> Self {
        let task = task::spawn(Box::pin(future) as _);
        Self {
            task,
            polled: false,
        }
    }

    /// Polls it, and checks that it is ready exactly if `due`, and was then woken beforehand.
    #[track_caller]
    fn poll(&mut self, due: bool) -> Option<T> {
        let polled = std::mem::replace(&mut self.polled, true);
        assert!(!due || !polled || self.task.is_woken(), "a wake was lost");
        let outcome = match self.task.poll() {
            Poll::Ready(outcome) => Some(outcome),
            Poll::Pending => None,
        };
        assert_eq!(outcome.is_some(), due, "ready, and whether it should be");
        outcome
    }
}
