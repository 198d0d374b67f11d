//! Pausing a running thread with a signal, to read its registers and copy its stack.
//!
//! The reader names the thread in `WANTED` and sends the signal. The handler publishes the
//! registers, sets `PAUSED`, and sleeps until `WANTED` changes or its time is up. It clears `PAUSED`
//! before it returns, so a reader that still finds it set after copying has a good copy. A signal
//! that comes late finds `WANTED` changed, and does nothing.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, process, ptr, thread};

use crate::OsThread;
use super::unwind::Registers;
use crate::lock;

/// The longest that either side waits for the other, which may be waiting for a core.
const TIMEOUT: Duration = Duration::from_millis(200);
const CHECK_EVERY: Duration = Duration::from_micros(50);

static WANTED: AtomicU64 = AtomicU64::new(0);
static PAUSED: AtomicU64 = AtomicU64::new(0);
static REGISTERS: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

/// Runs `read` while `thread` is paused. It sends no signal unless `is_wanted` holds.
pub(super) fn while_paused<T>(
    thread: OsThread,
    is_wanted: &dyn Fn() -> bool,
    read: impl FnOnce(Registers) -> T,
) -> Option<T> {
    static SIGNAL: OnceLock<Option<libc::c_int>> = OnceLock::new();
    static ONE_READER: Mutex<()> = Mutex::new(());

    let signal = (*SIGNAL.get_or_init(install))?;
    let _turn = lock(&ONE_READER);
    if !is_wanted() || !wait_until(|| PAUSED.load(SeqCst) == 0) {
        return None;
    }
    WANTED.store(thread.id, SeqCst);
    // SAFETY: the call takes plain numbers, and the signal has a handler.
    let sent = unsafe { libc::syscall(libc::SYS_tgkill, process::id(), thread.id, signal) } == 0;
    let is_paused = || PAUSED.load(SeqCst) == thread.id;
    let result = (sent && wait_until(is_paused)).then(|| {
        let [pc, sp, fp] = REGISTERS.each_ref().map(|register| register.load(SeqCst));
        let fp = Some(fp);
        read(Registers { pc, sp, fp })
    });
    let result = result.filter(|_| is_paused());
    WANTED.store(0, SeqCst);
    result
}

/// It uses only `clock_gettime` and `nanosleep`, so a signal handler may call it.
fn wait_until(holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() && start.elapsed() < TIMEOUT {
        thread::sleep(CHECK_EVERY);
    }
    holds()
}

/// Installs the handler for the highest real-time signal that the program does not use.
fn install() -> Option<libc::c_int> {
    // SAFETY: all zeroes is a valid `sigaction`, and the handler has the signature that
    // `SA_SIGINFO` calls for.
    (libc::SIGRTMIN()..=libc::SIGRTMAX()).rfind(|&signal| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        let is_free = libc::sigaction(signal, ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_DFL;
        action.sa_sigaction = pause as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        is_free && libc::sigaction(signal, &raw const action, ptr::null_mut()) == 0
    })
}

extern "C" fn pause(_: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    let this = OsThread::current().id;
    if WANTED.load(SeqCst) != this {
        return;
    }
    // SAFETY: the kernel passes the interrupted context, and `errno` is this thread's own.
    let (saved, errno) = unsafe { (&(*context).uc_mcontext.gregs, *libc::__errno_location()) };
    for (register, index) in (REGISTERS.iter()).zip([libc::REG_RIP, libc::REG_RSP, libc::REG_RBP]) {
        register.store(saved[index as usize] as usize, SeqCst);
    }
    PAUSED.store(this, SeqCst);
    wait_until(|| WANTED.load(SeqCst) != this);
    PAUSED.store(0, SeqCst);
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}
