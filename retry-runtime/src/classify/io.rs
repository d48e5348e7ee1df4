use std::io::{self, ErrorKind};

use super::Cause;
use super::chain::{Link, downcast};
use crate::errors::TimedOut;

/// Codes without a kind to match. Unix: ENFILE, EMFILE. Windows: too many open files, sharing violation, lock
/// violation, WSAEMFILE.
const BUSY_CODES: &[i32] = if cfg!(windows) {
    &[4, 32, 33, 10024]
} else if cfg!(unix) {
    &[23, 24]
} else {
    &[]
};

pub(super) fn cause(link: Link<'_>) -> Option<Cause> {
    if is_timer(link) {
        return Some(Cause::Timeout);
    }
    let error = downcast::<io::Error>(link)?;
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
        _ if error.raw_os_error().is_some_and(|code| BUSY_CODES.contains(&code)) => Some(Cause::Transient),
        _ if is_failed_lookup(error) => Some(Cause::Connection),
        // What it wraps may still be known.
        _ => None,
    }
}

fn is_timer(link: Link<'_>) -> bool {
    #[cfg(feature = "tokio")]
    if link.is::<tokio::time::error::Elapsed>() {
        return true;
    }
    link.is::<TimedOut>()
}

/// On Unix, std gives a failed look-up neither a code nor a kind that can be named; only its text tells.
fn is_failed_lookup(error: &io::Error) -> bool {
    match error.raw_os_error() {
        Some(code) => cfg!(windows) && matches!(code, 11001 | 11002 | 11004),
        None => error.to_string().starts_with("failed to lookup address information"),
    }
}

/// An early end of a file is permanent, so only a network driver may ask this about its own error.
#[cfg(any(feature = "reqwest", feature = "sqlx", feature = "tokio-postgres"))]
pub(super) fn ended_early(driver_error: Link<'_>) -> bool {
    let mut errors = super::chain::links(Some(driver_error)).filter_map(downcast::<io::Error>);
    errors.any(|error| error.kind() == ErrorKind::UnexpectedEof)
}
