//! What the feature `tracing` adds. Without it, these take no space and do nothing.

use std::fmt::Display;

/// The span in which a job was submitted.
pub(crate) struct CallersSpan(#[cfg(feature = "tracing")] tracing::Span);

impl CallersSpan {
    pub(crate) fn current() -> Self {
        Self(
            #[cfg(feature = "tracing")]
            tracing::Span::current(),
        )
    }

    pub(crate) fn in_scope<T>(self, job: impl FnOnce() -> T) -> T {
        #[cfg(feature = "tracing")]
        let _entered = self.0.enter();
        job()
    }
}

/// Records that a pool turned a job away. It calls the subscriber, so hold no lock.
#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
pub(crate) fn refusal(pool: &str, reason: &dyn Display) {
    #[cfg(feature = "tracing")]
    tracing::warn!(target: "tendu::blocking", pool, %reason, "a pool refused a job");
}
