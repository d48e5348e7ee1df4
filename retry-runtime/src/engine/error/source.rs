use core::error::Error;
#[cfg(feature = "std")]
use std::sync::Arc;

/// Shows what an error type hides: the field of an `#[error(transparent)]` variant, or a wrapped
/// `anyhow::Error`.
///
/// In every function that returns the type, `on`, `except`, hints, guards and logs then read that
/// chain. The type's own variants still match. It need not implement `Error`. [Derive
/// it](macro@crate::ErrorSource), or implement it by hand.
///
/// ```
/// use std::io;
/// use retry_runtime::{ErrorSource, on::Transient, retry};
///
/// #[derive(Debug, thiserror::Error, ErrorSource)]
/// enum StoreError {
///     #[error(transparent)]
///     Io(#[from] io::Error),
///     #[error("no such order")]
///     Missing,
/// }
///
/// #[retry(base = "1ms", on = Transient, keep(errors))]
/// fn load(errors: &mut Vec<StoreError>) -> Result<(), StoreError> {
///     Err(errors.remove(0))
/// }
///
/// let mut errors = vec![StoreError::Io(io::ErrorKind::TimedOut.into()), StoreError::Missing];
/// assert!(matches!(load(&mut errors), Err(StoreError::Missing)));
/// ```
///
/// It counts only on the error type that the function returns, and so not inside an `anyhow::Error`
/// or a `Box<dyn Error>`.
pub trait ErrorSource {
    /// The error to read in place of this one's chain, or `None` for its own.
    ///
    /// ```
    /// # use {retry_runtime::ErrorSource, std::error::Error};
    /// struct AppError(Box<dyn Error>);
    ///
    /// impl ErrorSource for AppError {
    ///     fn error_source(&self) -> Option<&(dyn Error + 'static)> {
    ///         Some(self.0.as_ref())
    ///     }
    /// }
    ///
    /// assert!(AppError(std::fmt::Error.into()).error_source().unwrap().is::<std::fmt::Error>());
    /// ```
    fn error_source(&self) -> Option<&(dyn Error + 'static)>;

    /// The wrappers that lie before that error, and then the error. So their variants match too.
    #[doc(hidden)]
    fn __exposed(&self, depth: usize) -> Option<&(dyn Error + 'static)> {
        self.error_source().filter(|_| depth == 0)
    }
}

#[cfg(feature = "std")]
impl<E: ErrorSource + ?Sized> ErrorSource for Box<E> {
    fn error_source(&self) -> Option<&(dyn Error + 'static)> {
        E::error_source(self)
    }

    fn __exposed(&self, depth: usize) -> Option<&(dyn Error + 'static)> {
        E::__exposed(self, depth)
    }
}

#[cfg(feature = "std")]
impl<E: ErrorSource + ?Sized> ErrorSource for Arc<E> {
    fn error_source(&self) -> Option<&(dyn Error + 'static)> {
        E::error_source(self)
    }

    fn __exposed(&self, depth: usize) -> Option<&(dyn Error + 'static)> {
        E::__exposed(self, depth)
    }
}
