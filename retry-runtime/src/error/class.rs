use std::error::Error;

use super::chain::Link;
use super::filter::Match;
use super::{Cause, Failure};
use crate::policy::Verdict;

/// A family of errors that `on` and `except` can name, such as [`Transient`](super::on::Transient).
///
/// ```
/// use std::error::Error;
/// use std::num::ParseIntError;
/// use retry_runtime::{ErrorClass, Verdict, on::Transient, retry};
///
/// /// Anything transient, or a file that its writer has not finished.
/// struct NotYet;
///
/// impl ErrorClass for NotYet {
///     fn classify(error: &(dyn Error + 'static)) -> Option<Verdict> {
///         if error.is::<ParseIntError>() { Some(Verdict::Retry) } else { Transient::classify(error) }
///     }
/// }
///
/// #[retry(base = "1ms", on = NotYet, keep(contents))]
/// fn read_pid(contents: &mut Vec<&str>) -> Result<u32, Box<dyn Error>> {
///     Ok(contents.remove(0).parse()?)
/// }
///
/// assert_eq!(read_pid(&mut vec!["", "42"])?, 42);
/// # Ok::<(), Box<dyn Error>>(())
/// ```
pub trait ErrorClass {
    /// Judges one error, without its sources. It is called with the function's error, then with that error's source,
    /// and so on, until it gives `Some`.
    ///
    /// ```
    /// # use retry_runtime::{ErrorClass, Verdict, on::Transient};
    /// let reset = std::io::Error::from(std::io::ErrorKind::ConnectionReset);
    /// assert_eq!(Transient::classify(&reset), Some(Verdict::Retry));
    /// assert_eq!(Transient::classify(&std::fmt::Error), None);
    /// ```
    fn classify(error: &(dyn Error + 'static)) -> Option<Verdict>;

    /// The drivers that it reads, in the user's own versions, if that is known.
    #[doc(hidden)]
    const __DRIVERS: Option<&'static [&'static str]> = None;

    /// The one cause that it stands for, by which `except` can apply it to drivers that it does not know itself.
    #[doc(hidden)]
    const __CAUSE: Option<Cause> = None;

    /// What the link tells the guards and the logs. `error_class!` adds its drivers here.
    #[doc(hidden)]
    fn __read(error: &(dyn Error + 'static)) -> Option<Failure> {
        Failure::of_link(error)
    }
}

/// What a class in `on` or `except` makes of a chain, and of the timeout that may have `cut` the attempt off.
pub(crate) fn test<'a, Class: ErrorClass, Links: Iterator<Item = Link<'a>>>(
    links: impl Fn() -> Links,
    cut: Option<Link<'_>>,
) -> Match {
    let own = links().find_map(Class::classify).filter(|verdict| verdict.retries());
    let verdict = own.or_else(|| Class::classify(cut?));
    Match { verdict, failure: Some(Failure::of_links(links(), Class::__read)), cause: Class::__CAUSE, blind_spot: None }
}
