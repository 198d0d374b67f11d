//! Wrappers that turn many small reads or writes into few large ones.

mod reader;
mod stream;
mod writer;

pub use self::reader::BufReader;
pub use self::stream::BufStream;
pub use self::writer::BufWriter;

/// The size in bytes of a buffer that the caller did not choose, as Tokio documents it.
pub(super) const DEFAULT_CAPACITY: usize = 8 << 10;

/// The error of a `start_seek` that comes before the last one's `poll_complete`.
fn seek_in_flight() -> std::io::Error {
    std::io::Error::other("an earlier seek is in flight; `poll_complete` must come first")
}
