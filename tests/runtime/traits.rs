//! The auto traits of the public types.

use std::error::Error;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

use tendu::runtime::{
    Builder, Dump, EnterGuard, Handle, LocalOptions, LocalRuntime, Runtime, RuntimeFlavor,
    RuntimeMetrics, StallKind, StallReport, TaskInfo, TaskState, TryCurrentError,
};
use tendu::task::coop::{Coop, Unconstrained};
use tendu::task::{self, AbortHandle, Id, JoinError, JoinHandle};

/// Compiles only if no type is `Send`: for one that is, both implementations apply.
macro_rules! not_send {
    ($($type:ty),*) => {
        trait Ambiguous<A> {
            fn check() {}
        }
        impl<T> Ambiguous<()> for T {}
        impl<T: Send> Ambiguous<u8> for T {}
        $(<$type as Ambiguous<_>>::check();)*
    };
}

#[test]
fn what_may_cross_threads() {
    fn shared<T: Send + Sync + Unpin + std::fmt::Debug>() {}
    shared::<(Runtime, Handle, Builder, RuntimeFlavor, RuntimeMetrics)>();
    shared::<(Dump, TaskInfo, TaskState, StallReport, StallKind)>();
    shared::<(
        JoinHandle<std::cell::Cell<u8>>,
        AbortHandle,
        Id,
        task::Builder,
    )>();
    shared::<(Coop<()>, Unconstrained<()>)>();

    fn error<T: Error + Send + Sync + 'static>() {}
    error::<JoinError>();
    error::<TryCurrentError>();

    fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
    unwind_safe::<(Runtime, Handle, JoinHandle<()>, AbortHandle)>();

    fn send(_: impl Send) {}
    send((task::yield_now(), task::coop::consume_budget()));
}

#[test]
fn what_may_not() {
    not_send!(
        EnterGuard<'static>,
        JoinHandle<Rc<()>>,
        LocalRuntime,
        LocalOptions,
        task::LocalSet,
        task::LocalEnterGuard
    );
}
