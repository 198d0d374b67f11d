//! The error of a graceful shutdown that has reached its deadline.

use std::{error, fmt};

/// What a graceful shutdown gave up on at its [deadline](super::Serve::shutdown_timeout).
///
/// It is the [inner error](std::io::Error::downcast) of the server's `TimedOut`.
#[derive(Clone, PartialEq, Eq)]
pub struct Abandoned {
    pub(super) connections: usize,
    pub(super) requests: Vec<String>,
}

impl Abandoned {
    /// How many connections were still open.
    pub fn connections(&self) -> usize {
        self.connections
    }

    /// The [name](super::RouterLayer) of each request whose response was not complete, such as
    /// `GET /users/{id}`, in alphabetical order.
    pub fn requests(&self) -> &[String] {
        &self.requests
    }
}

impl fmt::Display for Abandoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Keeps the message to a line or two.
        const MOST_NAMED: usize = 10;

        let (connections, requests) = (self.connections, self.requests.len());
        write!(
            f,
            "at its deadline, the HTTP server's shutdown abandoned {connections} connection(s) \
             with {requests} request(s)"
        )?;
        let mut alike = self.requests.chunk_by(PartialEq::eq);
        for (index, same) in alike.by_ref().take(MOST_NAMED).enumerate() {
            write!(f, "{} {:?}", if index == 0 { ":" } else { "," }, same[0])?;
            if same.len() > 1 {
                write!(f, " ({} times)", same.len())?;
            }
        }
        match alike.flatten().count() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

/// The same words as `Display`, since this is what an error from `main` prints.
impl fmt::Debug for Abandoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Abandoned({self})")
    }
}

impl error::Error for Abandoned {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_groups_escapes_and_stays_short() {
        let mut requests = Vec::from(["GET /\"\n", "GET /a", "GET /a"].map(String::from));
        requests.extend((0..10).map(|n| format!("PUT /{n}")));
        let connections = 1;
        let message = Abandoned {
            connections,
            requests,
        }
        .to_string();
        let start = r#"1 connection(s) with 13 request(s): "GET /\"\n", "GET /a" (2 times), "PUT"#;
        assert!(message.contains(start), "{message}");
        assert!(message.ends_with(r#""PUT /7" and 2 more"#), "{message}");
    }
}
