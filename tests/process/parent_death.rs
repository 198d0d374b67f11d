//! Linux sends a child its parent-death signal when the *thread* that started it ends.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Signal, set_parent_process_death_signal};
use tendu::blocking::Pool;
use tendu::runtime::{Builder, Runtime};

use crate::common::watchdog;

const KEEP_ALIVE: Duration = Duration::from_millis(1);
/// Many times what an idle thread takes to end.
const RETIREMENT: Duration = Duration::from_millis(200);

/// A `cat` that is killed if the calling thread ends.
fn tied_cat() -> Command {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped());
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
    command
}

fn start() -> Child {
    tied_cat().spawn().unwrap()
}

fn runtime() -> Runtime {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_keep_alive(KEEP_ALIVE);
    builder.build().unwrap()
}

/// Blocks the only worker until another thread has taken its place.
fn be_replaced() {
    let (sender, receiver) = mpsc::channel();
    tendu::spawn(async move { sender.send(()) });
    receiver.recv().unwrap();
}

#[test]
fn a_child_outlives_the_work_of_whichever_thread_started_it() {
    watchdog(|| {
        let runtime = runtime();
        runtime.block_on(async {
            let own = tendu::spawn(async { tendu::process::Command::from(tied_cat()).spawn() });
            let mut own = own.await.unwrap().unwrap();
            let mut children = Vec::new();
            for _ in 0..3 {
                let around_a_stall = tendu::spawn(async {
                    let before = start();
                    be_replaced();
                    let during = start();
                    tendu::task::yield_now().await;
                    [before, during, start()]
                });
                children.extend(around_a_stall.await.unwrap());
            }
            let in_place = tendu::spawn(async { tendu::task::block_in_place(start) });
            children.push(in_place.await.unwrap());
            children.push(tendu::task::spawn_blocking(start).await.unwrap());
            let pool = Pool::builder().thread_keep_alive(KEEP_ALIVE).build();
            children.push(pool.run(|()| start()).await.unwrap());

            tendu::time::sleep(RETIREMENT).await;
            let signals = children.iter_mut().map(|it| it.wait().unwrap().signal());
            assert_eq!(Vec::from_iter(signals), [None; 12]);
            assert_eq!(own.wait().await.unwrap().signal(), None);
        });
    });
}

#[test]
fn a_child_does_not_hold_up_shutdown_and_ends_with_the_runtime() {
    watchdog(|| {
        let runtime = runtime();
        let mut child = runtime.block_on(runtime.spawn_blocking(start)).unwrap();
        let _stdin = child.stdin.take();
        std::thread::sleep(RETIREMENT);
        assert_eq!(child.try_wait().unwrap(), None);
        drop(runtime);
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
    });
}
