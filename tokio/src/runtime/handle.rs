//! A reference to a runtime.

use super::{Id, RuntimeFlavor, RuntimeMetrics, TryCurrentError, impl_wrapper, shared_methods};

/// A cheap reference to a runtime, for use from any thread. See [`tendu::runtime::Handle`].
#[derive(Clone)]
pub struct Handle {
    inner: tendu::runtime::Handle,
}

impl_wrapper!(Handle);

impl Handle {
    /// The runtime that is current on this thread.
    ///
    /// # Panics
    ///
    /// Outside any runtime.
    #[track_caller]
    pub fn current() -> Self {
        tendu::runtime::Handle::current().into()
    }

    /// The runtime that is current on this thread.
    ///
    /// # Errors
    ///
    /// Outside any runtime.
    pub fn try_current() -> Result<Self, TryCurrentError> {
        tendu::runtime::Handle::try_current().map(Self::from)
    }

    shared_methods!(block_on by block_on_outside_worker);
    shared_methods!(spawn);

    /// An id that no other runtime has.
    pub fn id(&self) -> Id {
        self.inner.id()
    }

    /// The runtime's name, if its builder gave it one.
    pub fn name(&self) -> Option<&str> {
        self.inner.name()
    }

    /// Which threads run the runtime's tasks.
    pub fn runtime_flavor(&self) -> RuntimeFlavor {
        self.inner.runtime_flavor()
    }

    /// A live view of the runtime's counters.
    pub fn metrics(&self) -> RuntimeMetrics {
        RuntimeMetrics(self.inner.clone())
    }
}

impl From<tendu::runtime::Handle> for Handle {
    fn from(inner: tendu::runtime::Handle) -> Self {
        Self { inner }
    }
}

impl From<Handle> for tendu::runtime::Handle {
    fn from(handle: Handle) -> Self {
        handle.inner
    }
}
