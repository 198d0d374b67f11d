//! Where the drop-in's signals differ from Tendu's. Each test has a process of its own.

use tokio::signal::unix::{SignalKind, signal};

use crate::common::isolated;
use crate::support::once;

/// The handler has run when this returns.
fn press_ctrl_c() {
    // SAFETY: `raise` has no preconditions.
    assert_eq!(unsafe { libc::raise(libc::SIGINT) }, 0);
}

#[test]
fn an_untaken_ctrl_c_is_lost_and_never_ends_the_process() {
    let name = "signals::an_untaken_ctrl_c_is_lost_and_never_ends_the_process";
    isolated(name, press_while_nothing_listens);
}

#[tokio::main]
async fn press_while_nothing_listens() {
    assert!(once(tokio::signal::ctrl_c()).is_pending());
    for _ in 0..3 {
        press_ctrl_c();
    }
    assert!(once(tokio::signal::ctrl_c()).is_pending());

    let mut listener = signal(SignalKind::interrupt()).unwrap();
    assert!(once(listener.recv()).is_pending());
    let (caught, ()) = tokio::join!(biased; tokio::signal::ctrl_c(), async { press_ctrl_c() });
    caught.unwrap();
    assert_eq!(listener.recv().await, Some(()));
}
