//! `TENDU_DUMP_ON`: printing the trace at a signal.
//!
//! It must work while every worker is stuck, so a thread of its own waits for the signal.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::{process, thread};

use signal_hook_registry::{SigId, register, unregister};
use tendu_diagnostics::{print, variable};
use tendu_executor::Scheduler;

/// The signals that a person may send, and that can be caught.
const SIGNALS: [(&str, c_int); 11] = [
    ("alrm", libc::SIGALRM),
    ("hup", libc::SIGHUP),
    ("int", libc::SIGINT),
    ("prof", libc::SIGPROF),
    ("quit", libc::SIGQUIT),
    ("term", libc::SIGTERM),
    ("tstp", libc::SIGTSTP),
    ("urg", libc::SIGURG),
    ("usr1", libc::SIGUSR1),
    ("usr2", libc::SIGUSR2),
    ("winch", libc::SIGWINCH),
];

pub(super) fn signal_from_env() -> io::Result<Option<c_int>> {
    let expected = "a signal that can be caught, such as SIGQUIT or SIGUSR1";
    variable("TENDU_DUMP_ON", expected, |value| {
        let value = value.strip_prefix("sig").unwrap_or(value);
        let is_it = |&(name, number): &(&str, c_int)| name == value || value.parse() == Ok(number);
        SIGNALS.into_iter().find(is_it).map(|(_, number)| number)
    })
}

/// Prints one runtime's trace at each signal, until it is dropped.
#[derive(Debug)]
pub(super) struct DumpOnSignal(SigId);

impl DumpOnSignal {
    pub(super) fn start(signal: c_int, scheduler: &Scheduler) -> io::Result<Self> {
        let ((mut signals, sender), owner) = (UnixStream::pair()?, process::id());
        sender.set_nonblocking(true)?;
        let scheduler = scheduler.clone();
        thread::Builder::new()
            .name("tendu-trace".into())
            .spawn(move || {
                // Signals that come during a trace lead to one more. The end comes with the handler's.
                loop {
                    match signals.read(&mut [0; 256]) {
                        Ok(1..) => print(format_args!("{}", scheduler.trace())),
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                        _ => return,
                    }
                }
            })?;
        // A forked child inherits the handler, and must not set off its parent's trace.
        let handler = move || _ = (process::id() == owner).then(|| (&sender).write(&[0]));
        // SAFETY: the handler calls only `getpid` and `write`, and cannot panic.
        unsafe { register(signal, handler) }.map(Self)
    }
}

impl Drop for DumpOnSignal {
    fn drop(&mut self) {
        unregister(self.0);
    }
}
