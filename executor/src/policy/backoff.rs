//! Whether to try something that may not pay, such as a spin.

use super::MAX_STRIDE;

/// Each failure doubles the number of chances that are skipped, up to a bound.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backoff {
    skips: u8,
    penalty: u8,
}

impl Backoff {
    /// Takes one chance, and says whether to try on it.
    pub(crate) fn is_due(&mut self) -> bool {
        let due = self.skips == 0;
        self.skips = self.skips.saturating_sub(1);
        due
    }

    /// Notes how a try went. One failure among successes skips nothing.
    pub(crate) fn record(&mut self, paid: bool) {
        if paid {
            self.penalty /= 2;
        } else {
            self.skips = self.penalty;
            self.penalty = (self.penalty * 2 + 1).min(MAX_STRIDE as u8 - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 chances are tried, if `pays` says how each try goes.
    fn tries(backoff: &mut Backoff, pays: impl Fn(usize) -> bool) -> usize {
        let tried = |&chance: &usize| backoff.is_due() && (backoff.record(pays(chance)), true).1;
        (0..1000).filter(tried).count()
    }

    #[test]
    fn failures_make_tries_rare_and_successes_bring_them_back() {
        let mut backoff = Backoff::default();
        assert_eq!(tries(&mut backoff, |chance| chance % 10 != 0), 1000);
        assert_eq!(tries(&mut backoff, |_| false), 21);
        assert!(tries(&mut backoff, |_| true) > 1000 - 64);
    }
}
