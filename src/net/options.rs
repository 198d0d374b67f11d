//! Socket options, each written once for all the types that have it.

/// A getter and its setter, which forward to `socket2`.
macro_rules! option {
    ($(#[cfg($cfg:meta)])? $name:ident / $set:ident: $value:ty = $os_get:ident / $os_set:ident, $what:literal) => {
        #[doc = concat!("Returns ", $what, ".")]
        ///
        /// # Errors
        ///
        /// Returns the OS's error.
        $(#[cfg($cfg)])?
        pub fn $name(&self) -> std::io::Result<$value> {
            // Only widths differ, and the OS keeps every option in an `int`.
            self.socket().$os_get().map(|value| value as $value)
        }

        #[doc = concat!("Sets ", $what, ".")]
        ///
        /// # Errors
        ///
        /// Returns the OS's error.
        $(#[cfg($cfg)])?
        pub fn $set(&self, value: $value) -> std::io::Result<()> {
            self.socket().$os_set(value as _)
        }
    };
}
pub(super) use option;

/// The named options, for a type with `fn socket(&self) -> &Socket`.
macro_rules! options {
    ($first:ident, $($rest:ident),+) => {
        $crate::net::options::options!($first);
        $crate::net::options::options!($($rest),+);
    };
    (take_error) => {
        /// Returns the socket's pending error, if any, and clears it (`SO_ERROR`).
        ///
        /// # Errors
        ///
        /// Returns the OS's error if the question itself fails.
        pub fn take_error(&self) -> std::io::Result<Option<std::io::Error>> {
            self.socket().take_error()
        }
    };
    (ttl) => {
        $crate::net::options::option!(ttl / set_ttl: u32 = ttl_v4 / set_ttl_v4,
            "how many hops an outgoing packet may make (`IP_TTL`)");
    };
    (nodelay) => {
        $crate::net::options::option!(nodelay / set_nodelay: bool = tcp_nodelay / set_tcp_nodelay,
            "whether small writes are sent at once instead of being gathered (`TCP_NODELAY`)");
    };
    (traffic_class) => {
        $crate::net::options::option!(tos_v4 / set_tos_v4: u32 = tos_v4 / set_tos_v4,
            "the type-of-service field of outgoing IPv4 packets (`IP_TOS`)");
        $crate::net::options::option!(tclass_v6 / set_tclass_v6: u32 = tclass_v6 / set_tclass_v6,
            "the traffic class of outgoing IPv6 packets (`IPV6_TCLASS`)");

        // Tokio has deprecated these names, but programs on the drop-in crate still use them.
        #[doc(hidden)]
        #[deprecated = "use `tos_v4`"]
        pub fn tos(&self) -> std::io::Result<u32> {
            self.tos_v4()
        }

        #[doc(hidden)]
        #[deprecated = "use `set_tos_v4`"]
        pub fn set_tos(&self, tos: u32) -> std::io::Result<()> {
            self.set_tos_v4(tos)
        }
    };
    (linger) => {
        /// Returns how long closing waits for unsent bytes, if it does (`SO_LINGER`).
        ///
        /// # Errors
        ///
        /// Returns the OS's error.
        pub fn linger(&self) -> std::io::Result<Option<std::time::Duration>> {
            self.socket().linger()
        }

        /// Makes closing reset the connection and discard unsent bytes (`SO_LINGER` of 0).
        ///
        /// No other linger time is offered, because it would make a drop block.
        ///
        /// # Errors
        ///
        /// Returns the OS's error.
        pub fn set_zero_linger(&self) -> std::io::Result<()> {
            self.socket().set_linger(Some(std::time::Duration::ZERO))
        }

        /// Tokio has deprecated this, but programs on the drop-in crate still call it.
        #[doc(hidden)]
        #[deprecated = "a linger time makes a drop block; use `set_zero_linger`"]
        pub fn set_linger(&self, dur: Option<std::time::Duration>) -> std::io::Result<()> {
            self.socket().set_linger(dur)
        }
    };
    (device) => {
        /// Returns the name of the interface that the socket is tied to, if any. Linux only.
        ///
        /// # Errors
        ///
        /// Returns the OS's error.
        #[cfg(target_os = "linux")]
        pub fn device(&self) -> std::io::Result<Option<Vec<u8>>> {
            self.socket().device()
        }

        /// Ties the socket to the named interface, or unties it (`SO_BINDTODEVICE`). Linux only.
        ///
        /// # Errors
        ///
        /// Fails if there is no such interface, or without the privilege to change it.
        #[cfg(target_os = "linux")]
        pub fn bind_device(&self, interface: Option<&[u8]>) -> std::io::Result<()> {
            self.socket().bind_device(interface)
        }
    };
}
pub(super) use options;
