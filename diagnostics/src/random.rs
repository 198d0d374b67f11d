//! The random choices of the runtime, such as the first branch of a `select!`.
//!
//! Each thread has a generator of its own. No other crate draws from it, so a seed fixes the
//! runtime's choices on that thread whatever else the program does.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use fastrand::Rng;

thread_local! {
    static STATE: Cell<u64> = Cell::new(RandomState::new().hash_one(()));
}

/// A number in `0..n`, each with the same chance.
///
/// # Panics
///
/// If `n` is 0.
#[inline]
pub fn random_below(n: u32) -> u32 {
    STATE.with(|state| {
        let mut generator = Rng::with_seed(state.get());
        let number = generator.u32(..n);
        state.set(generator.get_seed());
        number
    })
}

/// Makes this thread's next numbers depend on `seed` alone. Returns the seed that continues the
/// sequence which this call interrupts.
pub fn seed_random(seed: u64) -> u64 {
    STATE.replace(seed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draw() -> [u32; 32] {
        std::array::from_fn(|_| random_below(5))
    }

    #[test]
    fn a_seed_fixes_the_sequence_and_the_returned_one_resumes_it() {
        seed_random(0);
        let (first, second) = (draw(), draw());
        assert_ne!(first, second);
        assert_eq!(first.iter().chain(&second).max(), Some(&4));

        seed_random(0);
        assert_eq!(draw(), first);
        let interrupted = seed_random(1);
        assert_ne!(draw(), second);
        seed_random(interrupted);
        assert_eq!(draw(), second);
    }

    #[test]
    fn threads_start_with_different_sequences() {
        let on_a_new_thread = || std::thread::spawn(draw).join().unwrap();
        assert_ne!(on_a_new_thread(), on_a_new_thread());
    }
}
