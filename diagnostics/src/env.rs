//! Settings from the environment.

use std::{env, io};

/// Reads the variable `name`. `parse` gets its value trimmed and in lower case. An empty variable
/// counts as unset.
///
/// # Errors
///
/// `parse` refused the value. The error names the variable, and says to set it to `expected`.
pub fn variable<T>(
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> io::Result<Option<T>> {
    let value = env::var_os(name).unwrap_or_default();
    let value = value.to_string_lossy();
    if value.trim().is_empty() {
        return Ok(None);
    }
    let parsed = parse(&value.trim().to_ascii_lowercase());
    parsed.map(Some).ok_or_else(|| {
        let message = format!("{name} is {value:?}; set it to {expected}");
        io::Error::new(io::ErrorKind::InvalidInput, message)
    })
}
