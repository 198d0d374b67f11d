//! The `Ext` traits, and the futures that their methods return.
//!
//! The futures are structs and not `impl Future`, so that generic code which is given an
//! `R: AsyncReadExt + Send` can tell that they are `Send`. None has a destructor, so what one
//! borrows is free again after its last use.

/// Calls `$then!` with each number's type, and the names of the methods that read and write it in
/// big-endian and in little-endian order.
macro_rules! for_each_number {
    ($then:ident) => {
        $then!(u16, read_u16, read_u16_le, write_u16, write_u16_le);
        $then!(i16, read_i16, read_i16_le, write_i16, write_i16_le);
        $then!(u32, read_u32, read_u32_le, write_u32, write_u32_le);
        $then!(i32, read_i32, read_i32_le, write_i32, write_i32_le);
        $then!(u64, read_u64, read_u64_le, write_u64, write_u64_le);
        $then!(i64, read_i64, read_i64_le, write_i64, write_i64_le);
        $then!(u128, read_u128, read_u128_le, write_u128, write_u128_le);
        $then!(i128, read_i128, read_i128_le, write_i128, write_i128_le);
        $then!(f32, read_f32, read_f32_le, write_f32, write_f32_le);
        $then!(f64, read_f64, read_f64_le, write_f64, write_f64_le);
    };
}

mod buf_read;
mod read;
mod seek;
mod write;

use std::io;

pub use self::buf_read::{AsyncBufReadExt, Lines, Split};
pub use self::read::AsyncReadExt;
pub use self::seek::AsyncSeekExt;
pub use self::write::AsyncWriteExt;

/// Appends `bytes` to `text` if they are UTF-8, and returns their count.
fn append_text(text: &mut String, bytes: Vec<u8>) -> io::Result<usize> {
    let count = bytes.len();
    let new = String::from_utf8(bytes).map_err(|error| not_utf8(text, error.as_bytes()))?;
    if text.is_empty() && text.capacity() <= new.capacity() {
        *text = new;
    } else {
        text.push_str(&new);
    }
    Ok(count)
}

/// The error for `bytes` that cannot follow `text`. Its `Utf8Error` counts from the start of `text`.
#[cold]
fn not_utf8(text: &str, bytes: &[u8]) -> io::Error {
    let joined = [text.as_bytes(), bytes].concat();
    let cause = str::from_utf8(&joined).expect_err("`text` ends on a whole character");
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
