/// Defines an [`ErrorClass`](crate::ErrorClass) that covers [`Transient`](crate::on::Transient) and
/// the transient errors of the `drivers`. `on` adds errors to it, and `except` removes some.
///
/// Its code is compiled in your crate, against your own dependencies. So it needs no feature of
/// this crate for the driver, and the versions cannot differ.
///
/// ```
/// use std::{io, num::ParseIntError};
/// use retry_runtime::{error_class, retry};
///
/// // With databases: `error_class!(pub Retryable, drivers(sqlx, redis));`
/// error_class!(
///     /// Also a file that its writer has not finished.
///     pub Retryable,
///     on = ParseIntError,
///     except = io::ErrorKind::Interrupted
/// );
///
/// #[retry(base = "1ms", on = Retryable, keep(contents))]
/// fn read_pid(contents: &mut Vec<&str>) -> Result<u32, Box<dyn std::error::Error>> {
///     Ok(contents.remove(0).parse()?)
/// }
///
/// assert_eq!(read_pid(&mut vec!["", "42"])?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// | part | takes |
/// |---|---|
/// | `drivers(…)` | any of the [drivers](crate::guide::errors#drivers). For one that is renamed or re-exported: `sqlx = sea_orm::sqlx`, `tokio_postgres = postgres`, `r2d2 = diesel::r2d2` |
/// | `on`, `except` | types, variants, patterns, io kinds and classes, as in [`retry`](crate::retry). Each is tried on the whole chain |
///
/// For a driver's conflicts it answers [`Verdict::Conflict`](crate::Verdict::Conflict), so they
/// count as a success for a breaker, and leave a commit without effect.
#[macro_export]
macro_rules! error_class {
    ($($definition:tt)*) => {
        $crate::private::error_class! { $crate $($definition)* }
    };
}
