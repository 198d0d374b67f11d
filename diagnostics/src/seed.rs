//! Running a test under many orders of scheduling.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::process::ExitCode;
use std::sync::LazyLock;

use crate::{notice, variable};

/// What `TENDU_SEED` says.
enum Choice {
    Exactly(u64),
    /// Drawn once, so that one number replays every runtime of the process.
    Random(u64),
}

fn choice() -> io::Result<Option<Choice>> {
    static RANDOM: LazyLock<u32> = LazyLock::new(|| RandomState::new().hash_one(()) as u32);

    let expected = r#"a whole number, or to "random""#;
    variable("TENDU_SEED", expected, |value| match value {
        "random" => Some(Choice::Random((*RANDOM).into())),
        number => number.parse().ok().map(Choice::Exactly),
    })
}

/// The seed that `TENDU_SEED` gives. A random one is announced.
///
/// # Errors
///
/// The variable has a bad value.
pub fn seed_from_env() -> io::Result<Option<u64>> {
    Ok(choice()?.map(|choice| match choice {
        Choice::Exactly(seed) => seed,
        Choice::Random(seed) => {
            notice(format_args!("TENDU_SEED={seed} replays this run"));
            seed
        }
    }))
}

/// What a test that runs under several seeds may return.
#[diagnostic::on_unimplemented(
    message = "a test with `seeds` returns `()`, a `Result` or an `ExitCode`, not `{Self}`"
)]
pub trait TestOutcome {
    /// Whether the test has failed.
    fn is_failure(&self) -> bool;
}

impl TestOutcome for () {
    fn is_failure(&self) -> bool {
        false
    }
}

impl TestOutcome for ExitCode {
    fn is_failure(&self) -> bool {
        *self != Self::SUCCESS
    }
}

impl<T: TestOutcome, E> TestOutcome for Result<T, E> {
    fn is_failure(&self) -> bool {
        self.as_ref().map_or(true, T::is_failure)
    }
}

/// Runs `test` with the seeds from 1 to `count`, up to the first that fails, and prints that one.
/// `TENDU_SEED` gives one seed to run instead, or with `random` another range.
///
/// # Panics
///
/// If `test` does, if `count` is 0, or if the variable has a bad value.
#[track_caller]
pub fn with_seeds<T: TestOutcome>(count: u64, mut test: impl FnMut(u64) -> T) -> T {
    /// Names its seed when it is dropped, by a panic too.
    struct Failed(u64);
    impl Drop for Failed {
        fn drop(&mut self) {
            // This goes where the test's own output goes, so that it is shown with the failure.
            let seed = self.0;
            eprintln!("tendu: the test failed with seed {seed}. TENDU_SEED={seed} replays it");
        }
    }

    let seeds = match choice() {
        Ok(None) => 1..=count,
        Ok(Some(Choice::Exactly(seed))) => seed..=seed,
        Ok(Some(Choice::Random(before))) => before + 1..=before.saturating_add(count),
        Err(error) => panic!("{error}"),
    };
    let mut last = None;
    for seed in seeds {
        let failed = Failed(seed);
        let outcome = test(seed);
        if outcome.is_failure() {
            return outcome;
        }
        std::mem::forget(failed);
        last = Some(outcome);
    }
    last.expect("a test needs at least one seed")
}
