//! Types that Tokio has deprecated, and that Tendu therefore does not have.
#![allow(deprecated)]

use std::{error, fmt};

/// No function returns this.
#[derive(Clone, Debug)]
#[deprecated = "`recv` returns `None` when the channel is closed"]
pub struct RecvError(());

impl fmt::Display for RecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("channel closed")
    }
}

impl error::Error for RecvError {}
