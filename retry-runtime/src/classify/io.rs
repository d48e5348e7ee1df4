use std::convert::Infallible;
use std::error::Error;
use std::fs::File;
use std::io::{self, ErrorKind};

use super::Cause;
use super::chain::{Link, downcast, links};
use crate::errors::TimedOut;

/// Codes without a kind to match. Unix: ENFILE, EMFILE. Windows: too many open files, a file that is mapped, WSAEMFILE.
const BUSY_CODES: &[i32] = if cfg!(windows) {
    &[4, 1224, 10024]
} else if cfg!(unix) {
    &[23, 24]
} else {
    &[]
};

/// Windows' sharing and lock violations.
const LOCKED_CODES: &[i32] = if cfg!(windows) { &[32, 33] } else { &[] };

pub(super) fn cause(link: Link<'_>) -> Option<Cause> {
    if is_timer(link) {
        return Some(Cause::Timeout);
    }
    let Some(error) = downcast::<io::Error>(link) else { return is_held_lock(link).then_some(Cause::Conflict) };
    match error.kind() {
        ErrorKind::ConnectionRefused
        | ErrorKind::ConnectionReset
        | ErrorKind::ConnectionAborted
        | ErrorKind::NotConnected
        | ErrorKind::BrokenPipe
        | ErrorKind::HostUnreachable
        | ErrorKind::NetworkUnreachable
        | ErrorKind::NetworkDown => Some(Cause::Connection),
        ErrorKind::TimedOut => Some(Cause::Timeout),
        ErrorKind::Interrupted
        | ErrorKind::WouldBlock
        | ErrorKind::ResourceBusy
        | ErrorKind::ExecutableFileBusy
        | ErrorKind::StaleNetworkFileHandle => Some(Cause::Transient),
        ErrorKind::Deadlock => Some(Cause::Conflict),
        _ => match error.raw_os_error() {
            Some(code) if BUSY_CODES.contains(&code) => Some(Cause::Transient),
            Some(code) if LOCKED_CODES.contains(&code) => Some(Cause::Conflict),
            Some(code) => (cfg!(windows) && matches!(code, 11001 | 11002 | 11004)).then_some(Cause::Connection),
            // With `None`, what it wraps may still be known.
            None => cause_in_text(&error.to_string(), Some(error.kind())),
        },
    }
}

/// On Unix, std gives a failed look-up neither a code nor a kind that can be named. And wrappers that add a path, as
/// fs-err and tempfile do, keep the `kind` but leave the code only in the text.
pub(super) fn cause_in_text(text: &str, kind: Option<ErrorKind>) -> Option<Cause> {
    if text.starts_with("failed to lookup address information") {
        return Some(Cause::Connection);
    }
    let codes = text.split("(os error ").skip(1).filter_map(|rest| rest.split_once(')')?.0.parse().ok());
    cause(&codes.map(io::Error::from_raw_os_error).find(|error| kind.is_none_or(|kind| kind == error.kind()))?)
}

/// `TryLockError` is newer than our oldest Rust, so it is not named: its type is inferred from `File::try_lock`.
#[allow(
    clippy::incompatible_msrv,
    unstable_name_collisions,
    dead_code,
    reason = "each applies to some versions of Rust"
)]
fn is_held_lock(link: Link<'_>) -> bool {
    trait BeforeItWasStable {
        fn try_lock(&self) -> Result<(), Infallible> {
            Ok(())
        }
    }
    impl BeforeItWasStable for File {}
    fn error_of<E: Error + 'static>(_: fn(&File) -> Result<(), E>, link: Link<'_>) -> Option<&E> {
        downcast(link)
    }
    error_of(|file| file.try_lock(), link).is_some_and(|error| format!("{error:?}").trim_matches('"') == "WouldBlock")
}

fn is_timer(link: Link<'_>) -> bool {
    #[cfg(feature = "tokio")]
    if link.is::<tokio::time::error::Elapsed>() {
        return true;
    }
    link.is::<TimedOut>()
}

/// An early end of a file is permanent, so only a network driver may ask this about its own error.
pub fn ended_early(driver_error: Link<'_>) -> bool {
    links(Some(driver_error)).filter_map(downcast::<io::Error>).any(|error| error.kind() == ErrorKind::UnexpectedEof)
}
