//! Trait implementations that many types here would repeat.

/// Declares a `const fn`, which under loom is a plain one: its atomics are made at run time.
macro_rules! const_fn {
    ($(#[$attribute:meta])* $visibility:vis fn $($rest:tt)*) => {
        #[cfg(not(tendu_loom))]
        $(#[$attribute])* $visibility const fn $($rest)*
        #[cfg(tendu_loom)]
        $(#[$attribute])* $visibility fn $($rest)*
    };
}

/// Implements a formatting trait with one text for each pattern.
macro_rules! format_as {
    ($format:ident for $name:ident $(<$($generic:tt),*>)?: $($pattern:pat => $text:literal),+ $(,)?) => {
        impl $(<$($generic),*>)? std::fmt::$format for $name $(<$($generic),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    $($pattern => write!(f, $text),)+
                }
            }
        }
    };
}

/// Implements `Display` with one text for each pattern, and `Error`.
macro_rules! error {
    ($name:ident $(<$generic:ident>)?: $($arms:tt)+) => {
        format_as!(Display for $name $(<$generic>)?: $($arms)+);
        impl $(<$generic>)? std::error::Error for $name $(<$generic>)? where Self: std::fmt::Debug {}
    };
}

/// Makes a lock's guard stand for the value that `$pointer` points to.
///
/// The guard must hold the lock while it lives: exclusively with `mut`, and otherwise shared.
macro_rules! guard {
    ($name:ident<$($life:lifetime,)? $($generic:ident),+> => $target:ident, |$this:ident| $pointer:expr) => {
        impl<$($generic: ?Sized),+> std::ops::Deref for $name<$($life,)? $($generic),+> {
            type Target = $target;

            #[inline]
            fn deref(&self) -> &$target {
                let $this = self;
                let pointer: *const $target = $pointer;
                // SAFETY: the guard keeps the lock alive and holds it, so no other guard writes.
                unsafe { &*pointer }
            }
        }
        guard!(@format Debug, $name<$($life,)? $($generic),+> => $target);
        guard!(@format Display, $name<$($life,)? $($generic),+> => $target);
    };
    (mut $name:ident<$($life:lifetime,)? $($generic:ident),+> => $target:ident, |$this:ident| $pointer:expr) => {
        guard!($name<$($life,)? $($generic),+> => $target, |$this| $pointer);

        impl<$($generic: ?Sized),+> std::ops::DerefMut for $name<$($life,)? $($generic),+> {
            #[inline]
            fn deref_mut(&mut self) -> &mut $target {
                let $this = self;
                let pointer: *mut $target = $pointer;
                // SAFETY: the guard keeps the lock alive and holds it, so there is no other guard.
                unsafe { &mut *pointer }
            }
        }
    };
    (@format $format:ident, $name:ident<$($life:lifetime,)? $($generic:ident),+> => $target:ident) => {
        impl<$($generic: ?Sized),+> std::fmt::$format for $name<$($life,)? $($generic),+>
        where
            $target: std::fmt::$format,
        {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::$format::fmt(&**self, f)
            }
        }
    };
}

/// Writes a guard's `map` and `try_map`, from its method `narrow`, which takes a pointer to the part.
///
/// The part is borrowed from the guard, so it is valid for as long as the lock is held. The caller
/// gives the order of the part's type `V` and the function's `F`, which a turbofish can see.
macro_rules! map_methods {
    (<$($generic:ident),+> [$($mutable:tt)?] $target:ident => $mapped:ty) => {
        /// Turns the guard into one for the part of the value that `f` picks. It is no method, so
        /// that it cannot hide one of the value's.
        pub fn map<$($generic),+>($($mutable)? this: Self, f: F) -> $mapped
        where
            V: ?Sized,
            F: FnOnce(&$($mutable)? $target) -> &$($mutable)? V,
        {
            let part = std::ptr::NonNull::from(f(&$($mutable)? this));
            this.narrow(part.as_ptr())
        }

        /// [`map`](Self::map) for a part that may be missing.
        ///
        /// # Errors
        ///
        /// Gives the guard back if `f` returns `None`.
        pub fn try_map<$($generic),+>($($mutable)? this: Self, f: F) -> Result<$mapped, Self>
        where
            V: ?Sized,
            F: FnOnce(&$($mutable)? $target) -> Option<&$($mutable)? V>,
        {
            match f(&$($mutable)? this).map(std::ptr::NonNull::from) {
                Some(part) => Ok(this.narrow(part.as_ptr())),
                None => Err(this),
            }
        }
    };
}
