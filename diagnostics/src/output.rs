//! Where messages go: to a `tracing` subscriber that wants them, and otherwise to stderr.
//!
//! Either can block for ever, since stderr may be a full pipe and a subscriber is user code. So one
//! thread of the process does all the writing, and others only queue for it. It writes to the
//! descriptor and not through `std::io::stderr`, whose lock a stalled task may be holding.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::panic::Location;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fmt, process};

use crate::background::{self, Background, Next};
use crate::{Frame, StallReport, lock};

/// After a line is printed, others like it are held back for this long.
pub(crate) const QUIET_FOR: Duration = Duration::from_secs(10);

/// The most different notices that are printed in that time.
const MOST_NOTICES: usize = 64;

/// Messages that may wait for a stderr that takes none. Further ones are counted instead.
const BACKLOG: usize = 256;

/// How long shutdown waits for the last messages to be written.
const FLUSH_WITHIN: Duration = Duration::from_secs(1);

/// The structured form of a message about stalls.
#[cfg_attr(not(feature = "tracing"), allow(dead_code))]
pub(crate) struct Fields {
    /// The stall, if the message is about a single one.
    pub(crate) stall: Option<StallReport>,
    pub(crate) call_site: Option<Frame>,
    pub(crate) location: Option<&'static Location<'static>>,
    pub(crate) count: u64,
    pub(crate) duration: Duration,
}

pub(crate) struct Message {
    line: String,
    /// Indented lines that follow it, each starting with a line break.
    stack: String,
    #[cfg_attr(not(feature = "tracing"), allow(dead_code))]
    fields: Option<Fields>,
    is_for_stderr: bool,
    /// The sender's subscriber, which may be set for its thread alone.
    #[cfg(feature = "tracing")]
    subscriber: tracing::Dispatch,
}

impl Message {
    pub(crate) fn new(line: String) -> Self {
        Self {
            line,
            stack: String::new(),
            fields: None,
            is_for_stderr: true,
            #[cfg(feature = "tracing")]
            subscriber: tracing::dispatcher::get_default(Clone::clone),
        }
    }

    pub(crate) fn with_fields(self, fields: Fields) -> Self {
        let fields = Some(fields);
        Self { fields, ..self }
    }

    pub(crate) fn with_stack(self, stack: String) -> Self {
        Self { stack, ..self }
    }

    /// Leaves the message unsaid if no subscriber wants it.
    pub(crate) fn not_for_stderr(mut self) -> Self {
        self.is_for_stderr = false;
        self
    }

    /// Queues the message. It never waits.
    pub(crate) fn send(self) {
        if !self.is_for_stderr && !cfg!(feature = "tracing") {
            return;
        }
        let queue = queue();
        let start = || background::spawn("tendu-output", || write_queued(queue));
        if queue.send(self, start).is_err() {
            // The OS has no thread to give, which is when messages matter most. A pipe that is
            // writable takes a page without waiting.
            for message in queue.take_stranded() {
                let text = message.to_string();
                if message.is_for_stderr && stderr_is_writable(0) {
                    write_to_stderr(&text[..text.floor_char_boundary(libc::PIPE_BUF)]);
                }
            }
        }
    }

    /// Gives the message to the subscriber, and says whether that wanted it.
    #[cfg(feature = "tracing")]
    fn emit_event(&self) -> bool {
        use tracing::{Level, event_enabled, warn};

        let line = &self.line;
        let emit = || match &self.fields {
            Some(fields) if event_enabled!(target: "tendu::stall", Level::WARN) => {
                let (stall, call) = (fields.stall.as_ref(), fields.call_site.as_ref());
                warn!(
                    target: "tendu::stall",
                    task_id = stall.map(|stall| display(stall.task_id())),
                    task_name = stall.and_then(StallReport::task_name).map(debug),
                    thread_id = stall.map(StallReport::thread_id),
                    kind = stall.map(|stall| debug(stall.kind())),
                    location = fields.location.map(display),
                    call_file = call.and_then(Frame::file),
                    call_line = call.and_then(Frame::line),
                    call_function = call.and_then(Frame::function),
                    count = fields.count,
                    duration = ?fields.duration,
                    stack = (!self.stack.is_empty()).then(|| self.stack.trim_start()),
                    "{line}",
                );
                true
            }
            None if event_enabled!(target: "tendu::runtime", Level::WARN) => {
                warn!(target: "tendu::runtime", "{line}{}", self.stack);
                true
            }
            _ => false,
        };
        crate::contain(|| tracing::dispatcher::with_default(&self.subscriber, emit)) == Some(true)
    }

    #[cfg(not(feature = "tracing"))]
    fn emit_event(&self) -> bool {
        false
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "tendu: {}{}", self.line, self.stack)
    }
}

/// The process's queue. The child of a `fork` has not got its parent's thread, so it makes its own.
fn queue() -> &'static Background<Message> {
    static QUEUE: Mutex<Option<(u32, &Background<Message>)>> = Mutex::new(None);

    let (mut slot, process) = (lock(&QUEUE), process::id());
    slot.take_if(|(owner, _)| *owner != process);
    let new = || (process, &*Box::leak(Box::new(Background::new(BACKLOG))));
    slot.get_or_insert_with(new).1
}

fn write_queued(queue: &Background<Message>) {
    let write = |message: Message| {
        if !message.emit_event() && message.is_for_stderr {
            write_to_stderr(&message.to_string());
        }
    };
    while let Next::Item(message) = queue.next(None) {
        write(message);
        if let dropped @ 1.. = queue.take_dropped() {
            let line = format!("{dropped} message(s) were dropped while the log took none");
            write(Message::new(line));
        }
    }
}

/// Writes `text` in one call if stderr takes it, and gives up at an error.
fn write_to_stderr(text: &str) {
    // SAFETY: the standard library keeps this descriptor open for stderr, and it is not closed here.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match stderr.write(rest).map_err(|error| error.kind()) {
            Ok(written @ 1..) => rest = &rest[written..],
            Err(ErrorKind::Interrupted) => {}
            Err(ErrorKind::WouldBlock) if stderr_is_writable(FLUSH_WITHIN.as_millis() as _) => {}
            _ => return,
        }
    }
}

fn stderr_is_writable(within_millis: libc::c_int) -> bool {
    let mut stderr = libc::pollfd {
        fd: libc::STDERR_FILENO,
        events: libc::POLLOUT,
        revents: 0,
    };
    // SAFETY: the call is given one entry, and is told so.
    unsafe { libc::poll(&raw mut stderr, 1, within_millis) };
    stderr.revents == libc::POLLOUT
}

/// Says something about the runtime, unless the same was said in the last 10 seconds. It never
/// waits, and runs no user code.
pub fn notice(line: fmt::Arguments<'_>) {
    static RECENT: Mutex<VecDeque<(Instant, String)>> = Mutex::new(VecDeque::new());

    let line = line.to_string();
    let mut recent = lock(&RECENT);
    recent.retain(|(said_at, _)| said_at.elapsed() < QUIET_FOR);
    if recent.len() < MOST_NOTICES && recent.iter().all(|(_, said)| *said != line) {
        recent.push_back((Instant::now(), line.clone()));
        drop(recent);
        Message::new(line).send();
    }
}

/// Prints `text` that the user has asked for, however recently it was printed. It never waits.
pub fn print(text: fmt::Arguments<'_>) {
    Message::new(text.to_string()).send();
}

/// Waits until all messages are written, but for no more than a second.
pub fn flush() {
    queue().settle(FLUSH_WITHIN);
}
