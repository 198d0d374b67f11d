//! Reads and writes that do not wait, on descriptors that must stay in blocking mode.
//!
//! `O_NONBLOCK` is shared with every process that holds the same pipe or terminal, so Tendu does not
//! set it on a file or a standard stream. Each kind of descriptor has another way to fail with
//! `WouldBlock`. The last resort is to ask `poll` first and then move no more than it promised. That
//! can still block if another process gets in between the two calls.

use std::borrow::Cow;
use std::io::{self, ErrorKind, IoSlice, IsTerminal};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, OFlags, SeekFrom, fcntl_getfl};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags};
use rustix::termios::{LocalModes, SpecialCodeIndex, tcgetattr};

/// The most buffers that one vectored call may name: `IOV_MAX` on Linux, macOS and FreeBSD.
pub(crate) const MAX_SLICES: usize = 1024;

/// Bytes that a terminal has room for when `poll` calls it writable: one of Linux's pty buffers.
const TERMINAL_ROOM: usize = 256;

/// Bytes that one call writes piece by piece at most: the default capacity of a pipe.
const MOST_IN_PIECES: usize = 64 << 10;

/// What a descriptor refers to, as far as that decides how to read and write it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// A regular file or a block device. It has a cursor, and never waits for another process.
    Storage,
    Pipe,
    Socket,
    Terminal,
    /// Any other character device. Its writes may be messages, which must not be divided.
    Device,
}

impl Kind {
    pub(crate) fn of(fd: BorrowedFd<'_>) -> Kind {
        match type_and_size(fd).map(|(file_type, _)| file_type) {
            Some(FileType::Fifo) => Kind::Pipe,
            Some(FileType::Socket) => Kind::Socket,
            Some(FileType::RegularFile | FileType::BlockDevice | FileType::Directory) => {
                Kind::Storage
            }
            _ if fd.is_terminal() => Kind::Terminal,
            // A sandbox has refused to tell, so go by what the descriptor can do.
            None if rustix::fs::seek(fd, SeekFrom::Current(0)).is_ok() => Kind::Storage,
            None => Kind::Pipe,
            Some(_) => Kind::Device,
        }
    }
}

/// Whether `fd` is known to be a regular file. It is cheaper than [`Kind::of`].
pub(crate) fn is_regular(fd: BorrowedFd<'_>) -> bool {
    matches!(type_and_size(fd), Some((FileType::RegularFile, _)))
}

/// The file's type and its size in bytes, if the OS will tell.
pub(crate) fn type_and_size(fd: BorrowedFd<'_>) -> Option<(FileType, u64)> {
    os::cached_type_and_size(fd).or_else(|| {
        let stat = rustix::fs::fstat(fd).ok()?;
        let size = stat.st_size.try_into().ok()?;
        Some((FileType::from_raw_mode(stat.st_mode), size))
    })
}

pub(crate) fn is_nonblocking(fd: BorrowedFd<'_>) -> bool {
    fcntl_getfl(fd).is_ok_and(|flags| flags.contains(OFlags::NONBLOCK))
}

pub(crate) fn would_block<R>(result: &io::Result<R>) -> bool {
    matches!(result, Err(error) if error.kind() == ErrorKind::WouldBlock)
}

/// Blocks until `fd` is ready for `events`, and returns false if `timeout` passes first. A failure
/// counts as ready, so that the next call on the descriptor reports it.
pub(crate) fn wait(fd: BorrowedFd<'_>, events: PollFlags, timeout: Option<&Timespec>) -> bool {
    retry_on_intr(|| poll(&mut [PollFd::from_borrowed_fd(fd, events)], timeout)) != Ok(0)
}

/// Fails with `WouldBlock` if a read (`IN`) or a write (`OUT`) would wait. The end of a pipe that
/// is open only in the other direction is never ready, but a call on it fails at once.
pub(crate) fn check_ready(fd: BorrowedFd<'_>, direction: PollFlags) -> Result<(), Errno> {
    let other_only = match direction {
        PollFlags::IN => OFlags::WRONLY,
        _ => OFlags::RDONLY,
    };
    let ready = wait(fd, direction, Some(&Timespec::default()))
        || fcntl_getfl(fd).is_ok_and(|flags| flags & OFlags::ACCMODE == other_only);
    ready.then_some(()).ok_or(Errno::AGAIN)
}

/// Reads what has arrived at a pipe, socket or terminal, or fails with `WouldBlock`. `Ok(n)` has
/// initialised the first `n` bytes of `buf`. `None` means that only a blocking read can tell.
pub(crate) fn try_read(
    fd: BorrowedFd<'_>,
    kind: Kind,
    buf: &mut [MaybeUninit<u8>],
) -> Option<io::Result<usize>> {
    let read_if_ready = |buf: &mut [MaybeUninit<u8>]| {
        // A FIFO that has never had a writer is at its end, and `poll` does not say so.
        if !is_nonblocking(fd) {
            check_ready(fd, PollFlags::IN)?;
        }
        read(fd, buf)
    };
    let count = match kind {
        Kind::Pipe => os::read_nowait(fd, buf, None)
            .or_else(|| Some(read(os::reopen(fd, OFlags::RDONLY)?.as_fd(), buf)))
            .unwrap_or_else(|| read_if_ready(buf)),
        Kind::Socket => rustix::net::recv(fd, buf, RecvFlags::DONTWAIT).map(|it| it.0.0.len()),
        Kind::Terminal if reads_when_ready(fd) => read_if_ready(buf),
        // Some devices are always reported as readable, and some only once a read has begun.
        Kind::Device => Ok(os::read_nowait(fd, buf, None)?.ok()?),
        Kind::Terminal | Kind::Storage => return None,
    };
    Some(count.map_err(Into::into))
}

/// Whether a read of this terminal returns exactly when `poll` says that it would. With another
/// `VMIN` it returns earlier, with nothing, or later, with more.
pub(super) fn reads_when_ready(terminal: BorrowedFd<'_>) -> bool {
    tcgetattr(terminal).is_ok_and(|settings| {
        settings.local_modes.contains(LocalModes::ICANON)
            || settings.special_codes[SpecialCodeIndex::VMIN] == 1
    })
}

/// One `read`, which may block. `Ok(n)` has initialised the first `n` bytes of `buf`.
pub(crate) fn read(fd: BorrowedFd<'_>, buf: &mut [MaybeUninit<u8>]) -> Result<usize, Errno> {
    retry_on_intr(|| Ok(rustix::io::read(fd, &mut *buf)?.0.len()))
}

/// One read of `source`, which may block, and is made again if a signal interrupts it.
pub(crate) fn read_from(mut source: impl io::Read, buf: &mut [u8]) -> io::Result<usize> {
    loop {
        match source.read(buf) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            answer => return answer,
        }
    }
}

/// Writes as much of `bufs` as there is room for, or fails with `WouldBlock` if there is none.
/// Storage always has room.
#[inline]
pub(crate) fn try_write(fd: BorrowedFd<'_>, kind: Kind, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    Ok(match kind {
        Kind::Storage => write(fd, bufs),
        Kind::Pipe => os::write_nowait(fd, bufs)
            .or_else(|| Some(write(os::reopen(fd, OFlags::WRONLY)?.as_fd(), bufs)))
            .unwrap_or_else(|| {
                write_in_pieces(fd, bufs, |rest| rest.len().min(rustix::pipe::PIPE_BUF))
            }),
        Kind::Socket => {
            let bufs = &bufs[..bufs.len().min(MAX_SLICES)];
            rustix::net::sendmsg(fd, bufs, &mut Default::default(), SendFlags::DONTWAIT)
        }
        Kind::Terminal => write_in_pieces(fd, bufs, terminal_piece),
        Kind::Device => check_ready(fd, PollFlags::OUT).and_then(|()| write(fd, bufs)),
    }?)
}

/// [`try_write`] for anything but a regular file, where `RWF_NOWAIT` could cut a line in two. On
/// Linux most streams then need not be told apart.
pub(crate) fn try_write_stream(fd: BorrowedFd<'_>, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    match os::write_nowait(fd, bufs) {
        Some(Ok(count)) => Ok(count),
        _ => try_write(fd, Kind::of(fd), bufs),
    }
}

#[inline]
fn write(fd: BorrowedFd<'_>, bufs: &[IoSlice<'_>]) -> Result<usize, Errno> {
    retry_on_intr(|| match bufs {
        [buf] => rustix::io::write(fd, buf),
        _ => rustix::io::writev(fd, bufs),
    })
}

/// Writes a piece each time that `poll` finds room. `piece` says how much of the rest is sure to fit.
fn write_in_pieces(
    fd: BorrowedFd<'_>,
    bufs: &[IoSlice<'_>],
    piece: fn(&[u8]) -> usize,
) -> Result<usize, Errno> {
    let joined: Vec<u8>;
    let bytes = match bufs {
        [buf] => &**buf,
        _ => {
            let bytes = bufs.iter().flat_map(|buf| buf.iter().copied());
            joined = bytes.take(MOST_IN_PIECES).collect();
            &joined
        }
    };
    let mut written = 0;
    while written < bytes.len().min(MOST_IN_PIECES) {
        let rest = &bytes[written..];
        let piece = [IoSlice::new(&rest[..piece(rest)])];
        match check_ready(fd, PollFlags::OUT).and_then(|()| write(fd, &piece)) {
            Ok(count @ 1..) => written += count,
            nothing if written == 0 => return nothing,
            _ => break,
        }
    }
    Ok(written)
}

/// A terminal asks for room again at each character that it may expand, so each is a piece.
fn terminal_piece(rest: &[u8]) -> usize {
    let most = rest.iter().take(TERMINAL_ROOM);
    let plain = most.take_while(|byte| !b"\n\r\t".contains(byte));
    plain.count().max(1)
}

/// The first `limit` bytes of `bufs`, from the first buffer that has any. Empty if none has.
#[inline]
pub(crate) fn first_bytes<'a>(bufs: &'a [IoSlice<'a>], limit: usize) -> Cow<'a, [IoSlice<'a>]> {
    let bufs = &bufs[bufs.iter().take_while(|buf| buf.is_empty()).count()..];
    let mut room = limit;
    for (index, buf) in bufs.iter().enumerate() {
        if buf.len() > room {
            return [&bufs[..index], &[IoSlice::new(&buf[..room])]]
                .concat()
                .into();
        }
        room -= buf.len();
    }
    bufs.into()
}

#[cfg(all(target_os = "linux", not(tendu_portable)))]
pub(crate) mod os {
    use std::io::{IoSlice, IoSliceMut};
    use std::mem::MaybeUninit;
    use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

    use rustix::fs::{AtFlags, FileType, Mode, OFlags, StatxFlags, fcntl_getfl, statx};
    use rustix::io::{Errno, ReadWriteFlags, preadv2, pwritev2};

    /// The offset by which `preadv2` and `pwritev2` mean the cursor.
    const CURSOR: u64 = u64::MAX;

    /// Unlike `fstat`, this does not ask the server of a network mount.
    pub(super) fn cached_type_and_size(fd: BorrowedFd<'_>) -> Option<(FileType, u64)> {
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
        let stat = statx(fd, c"", flags, StatxFlags::TYPE | StatxFlags::SIZE).ok()?;
        Some((FileType::from_raw_mode(stat.stx_mode.into()), stat.stx_size))
    }

    /// Reads at `offset`, or else at the cursor, with `RWF_NOWAIT`. `Ok(n)` has initialised the
    /// first `n` bytes of `buf`. `None` means that the flag cannot be used on this descriptor.
    #[inline]
    pub(crate) fn read_nowait(
        fd: BorrowedFd<'_>,
        buf: &mut [MaybeUninit<u8>],
        offset: Option<u64>,
    ) -> Option<Result<usize, Errno>> {
        if offset == Some(CURSOR) {
            return Some(Err(Errno::INVAL));
        }
        let slice = libc::iovec {
            iov_base: buf.as_mut_ptr().cast(),
            iov_len: buf.len(),
        };
        // SAFETY: `IoSliceMut` is documented to have the layout of `iovec`. The slice describes
        // `buf`, and goes only to the kernel, which does not read the bytes.
        let slice = unsafe { std::mem::transmute::<libc::iovec, IoSliceMut<'_>>(slice) };
        let offset = offset.unwrap_or(CURSOR);
        if_supported(preadv2(fd, &mut [slice], offset, ReadWriteFlags::NOWAIT))
    }

    /// Writes with `RWF_NOWAIT`. `None` means that the flag cannot be used on this descriptor.
    pub(super) fn write_nowait(
        fd: BorrowedFd<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Option<Result<usize, Errno>> {
        if_supported(pwritev2(fd, bufs, CURSOR, ReadWriteFlags::NOWAIT))
    }

    /// A sandbox that does not know a call answers `ENOSYS` or `EPERM`.
    #[inline]
    fn if_supported(result: Result<usize, Errno>) -> Option<Result<usize, Errno>> {
        let refused = matches!(result, Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::PERM));
        (!refused).then_some(result)
    }

    /// Opens a pipe a second time, in a non-blocking mode that is not shared. FIFOs need this, as
    /// do all pipes before Linux 6.4, because they refuse `RWF_NOWAIT`.
    pub(super) fn reopen(pipe: BorrowedFd<'_>, access: OFlags) -> Option<OwnedFd> {
        let granted = fcntl_getfl(pipe).ok()? & OFlags::ACCMODE;
        let is_pipe = super::type_and_size(pipe)?.0 == FileType::Fifo;
        if !is_pipe || ![access, OFlags::RDWR].contains(&granted) {
            return None;
        }
        let path = format!("/proc/self/fd/{}", pipe.as_raw_fd());
        let flags = access | OFlags::NONBLOCK | OFlags::CLOEXEC;
        rustix::fs::open(path, flags, Mode::empty()).ok()
    }
}

/// This system has none of the calls that Linux is asked first.
#[cfg(not(all(target_os = "linux", not(tendu_portable))))]
pub(crate) mod os {
    use std::io::IoSlice;
    use std::mem::MaybeUninit;
    use std::os::fd::{BorrowedFd, OwnedFd};

    use rustix::fs::{FileType, OFlags};
    use rustix::io::Errno;

    pub(super) fn cached_type_and_size(_: BorrowedFd<'_>) -> Option<(FileType, u64)> {
        None
    }

    pub(super) fn read_nowait(
        _: BorrowedFd<'_>,
        _: &mut [MaybeUninit<u8>],
        _: Option<u64>,
    ) -> Option<Result<usize, Errno>> {
        None
    }

    pub(super) fn write_nowait(
        _: BorrowedFd<'_>,
        _: &[IoSlice<'_>],
    ) -> Option<Result<usize, Errno>> {
        None
    }

    pub(super) fn reopen(_: BorrowedFd<'_>, _: OFlags) -> Option<OwnedFd> {
        None
    }
}
