//! Addresses, credentials and stream halves of Unix sockets, and pipes.

mod address;
pub(super) mod datagram;
pub(super) mod listener;
pub mod pipe;
mod retry;
pub(super) mod socket;
pub(super) mod stream;

pub use address::SocketAddr;
#[cfg(target_os = "linux")]
pub use socket::Permissions;
pub use stream::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};

/// A user id.
#[allow(non_camel_case_types)]
pub type uid_t = u32;
/// A group id.
#[allow(non_camel_case_types)]
pub type gid_t = u32;
/// A process id.
#[allow(non_camel_case_types)]
pub type pid_t = i32;
/// The mode bits of a file.
#[allow(non_camel_case_types)]
pub type mode_t = libc::mode_t;

/// Who is at the other end of a [`UnixStream`](super::UnixStream), as the kernel recorded it when
/// the connection was made.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct UCred {
    pub(super) uid: uid_t,
    pub(super) gid: gid_t,
    pub(super) pid: Option<pid_t>,
}

impl UCred {
    /// Returns the peer's effective user id.
    pub fn uid(&self) -> uid_t {
        self.uid
    }

    /// Returns the peer's effective group id.
    pub fn gid(&self) -> gid_t {
        self.gid
    }

    /// Returns the peer's process id. It is known only on Linux, and only if the peer is visible
    /// in this PID namespace.
    pub fn pid(&self) -> Option<pid_t> {
        self.pid
    }
}
