use std::convert::Infallible;
use std::error::Error;
use std::fs::File;
use std::io::{self, ErrorKind};

use super::chain::{Link, downcast, exactly, links};
use super::text::text_of;
use crate::engine::error::{LastFailure, TimedOut};
use crate::engine::reading::{Cause, Reading, Strain};

/// `ENOBUFS`, `ENETRESET` and `EHOSTDOWN`. Depending on libc for them would add a tenth to the cold
/// build.
const NETWORK_CODES: Option<(i32, i32, i32)> = {
    let is_linux = cfg!(any(
        target_os = "linux",
        target_os = "android",
        target_os = "fuchsia"
    ));
    let is_bsd = cfg!(any(
        target_os = "freebsd",
        target_os = "netbsd",
        target_os = "openbsd",
        target_os = "dragonfly"
    ));
    match is_linux {
        true if cfg!(any(target_arch = "mips", target_arch = "mips64")) => Some((132, 129, 147)),
        true if cfg!(any(target_arch = "sparc", target_arch = "sparc64")) => Some((55, 52, 64)),
        true => Some((105, 102, 112)),
        false if is_bsd || cfg!(target_vendor = "apple") => Some((55, 52, 64)),
        false if cfg!(any(target_os = "solaris", target_os = "illumos")) => Some((132, 129, 147)),
        false => None,
    }
};

/// Codes without a kind to match.
fn cause_of_code(code: i32) -> Option<Cause> {
    match (code, NETWORK_CODES) {
        (_, Some((no_buffers, _, _))) if code == no_buffers => Some(Cause::Transient),
        (_, Some((_, reset, host_down))) if code == reset || code == host_down => {
            Some(Cause::Connection)
        }
        // `ENFILE` and `EMFILE`.
        (23 | 24, _) if cfg!(unix) => Some(Cause::Transient),
        _ if !cfg!(windows) => None,
        // A sharing violation, and a lock violation.
        (32 | 33, _) => Some(Cause::Conflict),
        // Too many open files, a busy pipe, a file that is mapped, too many sockets, no buffers.
        (4 | 231 | 1224 | 10024 | 10055, _) => Some(Cause::Transient),
        // A network name that is gone, a network that was reset, a host that is down, and failed
        // look-ups.
        (64 | 10052 | 10064 | 11001 | 11002 | 11004, _) => Some(Cause::Connection),
        _ => None,
    }
}

const FAILED_LOOK_UP: &str = "failed to lookup address information";
/// Only the text tells these: on Unix, a failed look-up; and from rustls, a peer that hung up.
const LOST_CONNECTIONS: &[&str] = &[
    FAILED_LOOK_UP,
    "tls handshake eof",
    "peer closed connection without sending TLS",
];

/// For the errors of timers and locks, which are not io's own.
#[inline]
pub(super) fn cause_of_other(link: Link<'_>) -> Option<Cause> {
    if is_timer(link) {
        Some(Cause::Timeout)
    } else {
        is_held_lock(link).then_some(Cause::Conflict)
    }
}

pub(super) fn read(error: &io::Error) -> Option<Reading> {
    let kind = error.kind();
    // On Unix, a socket's read timeout is a `WouldBlock`.
    let reading = Reading::strained_if(
        cause_by_kind(error, kind)?,
        kind == ErrorKind::WouldBlock,
        Strain::Slow,
    );
    Some(reading.refused_if(was_never_connected(error, kind)))
}

pub(crate) fn cause(error: &io::Error) -> Option<Cause> {
    cause_by_kind(error, error.kind())
}

#[inline(always)]
fn cause_by_kind(error: &io::Error, kind: ErrorKind) -> Option<Cause> {
    match kind {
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
        | ErrorKind::AddrNotAvailable
        | ErrorKind::WouldBlock
        | ErrorKind::ResourceBusy
        | ErrorKind::ExecutableFileBusy
        | ErrorKind::StaleNetworkFileHandle => Some(Cause::Transient),
        ErrorKind::Deadlock => Some(Cause::Conflict),
        // With `None`, what it wraps may still be known.
        ErrorKind::NotFound | ErrorKind::AlreadyExists => None,
        kind => cause_by_code_or_text(error, kind),
    }
}

#[inline(never)]
fn cause_by_code_or_text(error: &io::Error, kind: ErrorKind) -> Option<Cause> {
    match error.raw_os_error() {
        Some(code) => cause_of_code(code),
        // One of our own errors only quotes an earlier one.
        None if LastFailure::in_link(error.get_ref()?).is_some() => None,
        None => cause_in_text(&text_of(error.get_ref()?), Some(kind)),
    }
}

#[inline(never)]
fn is_failed_look_up(wrapped: Link<'_>) -> bool {
    text_of(wrapped).starts_with(FAILED_LOOK_UP)
}

#[inline]
fn was_never_connected(error: &io::Error, kind: ErrorKind) -> bool {
    match kind {
        ErrorKind::ConnectionRefused | ErrorKind::AddrNotAvailable => true,
        _ if cfg!(windows) => matches!(error.raw_os_error(), Some(11001 | 11002 | 11004)),
        _ => error
            .get_ref()
            .is_some_and(|wrapped| is_failed_look_up(wrapped)),
    }
}

/// Wrappers that add a path, as fs-err and tempfile do, keep the `kind` but leave the code only in
/// the text.
pub(crate) fn cause_in_text(text: &str, kind: Option<ErrorKind>) -> Option<Cause> {
    if LOST_CONNECTIONS.iter().any(|start| text.starts_with(start)) {
        return Some(Cause::Connection);
    }
    let codes = text
        .split("(os error ")
        .skip(1)
        .filter_map(|rest| rest.split_once(')')?.0.parse().ok());
    cause(
        &codes
            .map(io::Error::from_raw_os_error)
            .find(|error| kind.is_none_or(|kind| kind == error.kind()))?,
    )
}

/// `TryLockError` is newer than our oldest Rust, so it is not named: its type is inferred from
/// `File::try_lock`.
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
    error_of(|file| file.try_lock(), link)
        .is_some_and(|error| text_of(format_args!("{error:?}")).trim_matches('"') == "WouldBlock")
}

fn is_timer(link: Link<'_>) -> bool {
    #[cfg(feature = "tokio")]
    if exactly::<tokio::time::error::Elapsed>(link).is_some() {
        return true;
    }
    exactly::<TimedOut>(link).is_some()
}

/// An early end of a file is permanent, so only a network driver may ask this about its own error.
pub fn ended_early(driver_error: Link<'_>) -> bool {
    links(Some(driver_error))
        .filter_map(downcast::<io::Error>)
        .any(|error| error.kind() == ErrorKind::UnexpectedEof)
}
