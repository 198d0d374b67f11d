//! The traits by which a type gives its descriptor.

/// Implements `AsFd` and `AsRawFd` from the method that returns a type's descriptor.
macro_rules! impl_fd_traits {
    ($type:ty, $descriptor:ident) => {
        impl std::os::fd::AsFd for $type {
            #[track_caller]
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                std::os::fd::AsFd::as_fd(self.$descriptor())
            }
        }

        impl std::os::fd::AsRawFd for $type {
            #[track_caller]
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                std::os::fd::AsRawFd::as_raw_fd(self.$descriptor())
            }
        }
    };
}
pub(crate) use impl_fd_traits;

/// Implements the descriptor traits and `Debug` for a handle on the standard stream `$name`.
macro_rules! impl_standard_stream {
    ($type:ident, $name:ident) => {
        impl $type {
            fn descriptor(&self) -> &std::os::fd::BorrowedFd<'static> {
                &const { rustix::stdio::$name() }
            }
        }

        $crate::io::fd_traits::impl_fd_traits!($type, descriptor);

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($type)).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use impl_standard_stream;
