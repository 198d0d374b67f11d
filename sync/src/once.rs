//! Cells that are written once. The standard library's `OnceLock` holds the value; these add the
//! waiting.

use std::convert::Infallible;
use std::fmt;
use std::sync::OnceLock;

use tendu_executor::coop::consume_budget;

use crate::event::Event;
use crate::{Semaphore, TryAcquireError};

/// A `OnceLock` that a `const fn` can make full.
enum Slot<T> {
    Preset(T),
    Late(OnceLock<T>),
}

impl<T> Slot<T> {
    #[inline]
    fn get(&self) -> Option<&T> {
        match self {
            Self::Preset(value) => Some(value),
            Self::Late(cell) => cell.get(),
        }
    }

    fn get_mut(&mut self) -> Option<&mut T> {
        match self {
            Self::Preset(value) => Some(value),
            Self::Late(cell) => cell.get_mut(),
        }
    }

    fn set(&self, value: T) -> Result<(), T> {
        match self {
            Self::Preset(_) => Err(value),
            Self::Late(cell) => cell.set(value),
        }
    }

    fn into_inner(self) -> Option<T> {
        match self {
            Self::Preset(value) => Some(value),
            Self::Late(cell) => cell.into_inner(),
        }
    }
}

/// A value that the first task to need it computes, while later ones wait.
///
/// ```
/// use tendu::sync::OnceCell;
///
/// static GREETING: OnceCell<String> = OnceCell::const_new();
///
/// # tendu::block_on(async {
/// assert_eq!(GREETING.get_or_init(async || "hello".to_owned()).await, "hello");
/// assert_eq!(GREETING.get_or_init(async || unreachable!()).await, "hello");
/// # });
/// ```
pub struct OnceCell<T> {
    slot: Slot<T>,
    /// Its one permit is the right to fill the slot. Whoever does so closes it.
    writer: Semaphore,
}

/// A value that one task sets, and that any number wait for.
///
/// ```
/// use tendu::sync::SetOnce;
///
/// static PORT: SetOnce<u16> = SetOnce::const_new();
///
/// # tendu::block_on(async {
/// tendu::spawn(async { PORT.set(8080).unwrap() });
/// assert_eq!(*PORT.wait().await, 8080);
/// assert!(PORT.set(80).is_err());
/// # });
/// ```
pub struct SetOnce<T> {
    slot: Slot<T>,
    filled: Event,
}

/// Writes what the two cells have in common. They differ in the field beside the slot.
macro_rules! cell_methods {
    ($name:ident, $field:ident: $make:expr) => {
        impl<T> $name<T> {
            /// Makes an empty cell.
            pub fn new() -> Self {
                Self::const_new()
            }

            /// Makes a cell that holds `value`, if that is one.
            pub fn new_with(value: Option<T>) -> Self {
                value.map_or_else(Self::new, Self::const_new_with)
            }

            const_fn! {
                /// [`new`](Self::new) for a `static`.
                pub fn const_new() -> Self {
                    Self { slot: Slot::Late(OnceLock::new()), $field: $make }
                }
            }

            const_fn! {
                /// Makes a full cell, also in a `static`.
                pub fn const_new_with(value: T) -> Self {
                    Self { slot: Slot::Preset(value), $field: $make }
                }
            }

            /// Whether the cell holds a value.
            pub fn initialized(&self) -> bool {
                self.get().is_some()
            }

            /// The value, if there is one yet.
            #[inline]
            pub fn get(&self) -> Option<&T> {
                self.slot.get()
            }

            /// The value to change, if there is one yet.
            pub fn get_mut(&mut self) -> Option<&mut T> {
                self.slot.get_mut()
            }

            /// Gives up the cell for its value.
            pub fn into_inner(self) -> Option<T> {
                self.slot.into_inner()
            }
        }

        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T> From<T> for $name<T> {
            fn from(value: T) -> Self {
                Self::const_new_with(value)
            }
        }

        impl<T: Clone> Clone for $name<T> {
            fn clone(&self) -> Self {
                Self::new_with(self.get().cloned())
            }
        }

        impl<T: PartialEq> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                self.get() == other.get()
            }
        }

        impl<T: Eq> Eq for $name<T> {}

        impl<T: fmt::Debug> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("value", &self.get())
                    .finish()
            }
        }
    };
}

cell_methods!(OnceCell, writer: Semaphore::const_new(1));
cell_methods!(SetOnce, filled: Event::new());

impl<T> OnceCell<T> {
    /// Fills the cell.
    ///
    /// # Errors
    ///
    /// Gives the value back if the cell is full, or another task is computing its value.
    pub fn set(&self, value: T) -> Result<(), SetError<T>> {
        if self.initialized() {
            return Err(SetError::AlreadyInitializedError(value));
        }
        match self.writer.try_acquire() {
            Ok(_permit) => {
                self.fill(value);
                Ok(())
            }
            Err(TryAcquireError::NoPermits) => Err(SetError::InitializingError(value)),
            Err(TryAcquireError::Closed) => Err(SetError::AlreadyInitializedError(value)),
        }
    }

    /// The value, which `f` computes if the cell is empty and no other task is at it.
    ///
    /// If `f` needs this same cell, it waits for ever.
    ///
    /// # Cancel safety
    ///
    /// If the computing task is cancelled or panics, the next one that waits runs its own `f`.
    pub async fn get_or_init<F, Fut>(&self, f: F) -> &T
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = T>,
    {
        let f = || async { Ok::<_, Infallible>(f().await) };
        let Ok(value) = self.get_or_try_init(f).await;
        value
    }

    /// [`get_or_init`](Self::get_or_init) for a computation that can fail.
    ///
    /// # Errors
    ///
    /// That of `f`. The cell stays empty, and the next task that waits runs its own `f`.
    pub async fn get_or_try_init<E, F, Fut>(&self, f: F) -> Result<&T, E>
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        if self.initialized() {
            consume_budget().await;
        } else if let Ok(_permit) = self.writer.acquire().await {
            self.fill(f().await?);
        }
        Ok(self.get().expect("only a full cell's semaphore is closed"))
    }

    /// Empties the cell, so that it can be filled again.
    pub fn take(&mut self) -> Option<T> {
        std::mem::take(self).into_inner()
    }

    /// Only for the holder of the permit, who therefore finds the slot empty.
    fn fill(&self, value: T) {
        assert!(self.slot.set(value).is_ok());
        self.writer.close();
    }
}

impl<T> SetOnce<T> {
    /// Fills the cell, and wakes every task that waits.
    ///
    /// # Errors
    ///
    /// Gives the value back if the cell is full.
    pub fn set(&self, value: T) -> Result<(), SetOnceError<T>> {
        self.slot.set(value).map_err(SetOnceError)?;
        self.filled.notify_all();
        Ok(())
    }

    /// Waits until the cell is full.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn wait(&self) -> &T {
        self.filled.wait_until(|| self.get()).await
    }
}

/// Why [`OnceCell::set`] refused a value, with that value.
#[derive(Debug, PartialEq, Eq)]
pub enum SetError<T> {
    /// The cell is full.
    AlreadyInitializedError(T),
    /// Another task is computing the cell's value.
    InitializingError(T),
}

impl<T> SetError<T> {
    /// Whether the cell was full.
    pub fn is_already_init_err(&self) -> bool {
        matches!(self, Self::AlreadyInitializedError(_))
    }

    /// Whether another task was computing the value.
    pub fn is_initializing_err(&self) -> bool {
        !self.is_already_init_err()
    }
}

error!(SetError<T>:
    Self::AlreadyInitializedError(_) => "AlreadyInitializedError",
    Self::InitializingError(_) => "InitializingError",
);

/// The [`SetOnce`] was full. This holds the value that it refused.
#[derive(Debug, PartialEq, Eq)]
pub struct SetOnceError<T>(pub T);

error!(SetOnceError<T>: _ => "SetOnceError");
