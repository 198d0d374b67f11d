//! Turns what a caller names into socket addresses.
//!
//! A literal is parsed on the spot. Only a host name goes to the system's resolver, which blocks,
//! so it runs in the offload pool as a job that shutdown does not wait for.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use sealed::{Sealed, Target};

/// A value that names socket addresses: the same types as [`std::net::ToSocketAddrs`] takes, such
/// as `"localhost:80"`, `("::1", 80)` and a [`SocketAddr`].
///
/// Spaces around the text are ignored. Host names are resolved off the workers. The trait is sealed.
pub trait ToSocketAddrs: Sealed {}

impl<T: Sealed + ?Sized> ToSocketAddrs for T {}

mod sealed {
    use std::net::SocketAddr;

    pub trait Sealed {
        fn target(&self) -> Target;
    }

    /// Owned, so that it can go to another thread. One address needs no allocation.
    #[derive(Debug)]
    pub enum Target {
        One(SocketAddr),
        Many(Vec<SocketAddr>),
        Host(String, u16),
        HostAndPort(String),
    }
}

macro_rules! literal_targets {
    ($($type:ty),*) => {$(
        impl Sealed for $type {
            fn target(&self) -> Target {
                Target::One((*self).into())
            }
        }
    )*};
}
literal_targets!(SocketAddr, SocketAddrV4, SocketAddrV6);
literal_targets!((IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16));

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target(&self) -> Target {
        (**self).target()
    }
}

impl Sealed for [SocketAddr] {
    fn target(&self) -> Target {
        Target::Many(self.to_vec())
    }
}

impl Sealed for str {
    fn target(&self) -> Target {
        let text = self.trim();
        match text.parse() {
            Ok(address) => Target::One(address),
            Err(_) => Target::HostAndPort(text.to_owned()),
        }
    }
}

impl Sealed for String {
    fn target(&self) -> Target {
        self.as_str().target()
    }
}

impl Sealed for (&str, u16) {
    fn target(&self) -> Target {
        let (host, port) = (self.0.trim(), self.1);
        match host.parse() {
            Ok(ip) => Target::One(SocketAddr::new(ip, port)),
            Err(_) => Target::Host(host.to_owned(), port),
        }
    }
}

impl Sealed for (String, u16) {
    fn target(&self) -> Target {
        (self.0.as_str(), self.1).target()
    }
}

/// Resolves `host` to its socket addresses, in the resolver's order.
///
/// # Errors
///
/// Fails if the text has no valid port, or if the name does not resolve.
///
/// # Cancel safety
///
/// Safe. A query that has begun runs to its end on a pool thread, and its answer is dropped.
///
/// # Examples
///
/// ```
/// # tendu::block_on(async {
/// for address in tendu::net::lookup_host("localhost:8080").await? {
///     assert!(address.ip().is_loopback());
/// }
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn lookup_host<T: ToSocketAddrs>(
    host: T,
) -> io::Result<impl Iterator<Item = SocketAddr>> {
    let (one, many) = match host.target() {
        Target::One(address) => (Some(address), Vec::new()),
        Target::Many(addresses) => (None, addresses),
        Target::Host(name, port) => (None, ask_resolver((name, port)).await?),
        Target::HostAndPort(text) => (None, ask_resolver(text).await?),
    };
    Ok(one.into_iter().chain(many))
}

async fn ask_resolver(
    name: impl std::net::ToSocketAddrs + Send + 'static,
) -> io::Result<Vec<SocketAddr>> {
    crate::io::job::on_pool(move || Ok(name.to_socket_addrs()?.collect())).await
}

/// Tries each address of `host` in turn, and returns the first success or the last error.
pub(super) async fn try_each<T, F: Future<Output = io::Result<T>>>(
    host: impl ToSocketAddrs,
    mut attempt: impl FnMut(SocketAddr) -> F,
) -> io::Result<T> {
    let mut last_error = None;
    for address in lookup_host(host).await? {
        match attempt(address).await {
            Ok(value) => return Ok(value),
            Err(error) => last_error = Some(error),
        }
    }
    Err(last_error.unwrap_or_else(|| {
        io::Error::new(io::ErrorKind::InvalidInput, "there is no address to try")
    }))
}
