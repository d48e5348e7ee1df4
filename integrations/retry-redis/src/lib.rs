#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(unreachable_pub)]

mod member;
mod store;

use std::error::Error;
use std::fmt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use member::Member;
use retry_runtime::Limiter;
use store::Store;

const TICK: Duration = Duration::from_millis(250);

/// The limiters that this process shares with others, and the store where they meet.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let url = &format!("redis+unix://{}/socket", folder.path().display());
/// let _fleet = retry_redis::Fleet::new(url)?.share(retry_runtime::Limiter::named("api")).start();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing is shared until `start`"]
pub struct Fleet {
    client: redis::Client,
    limiters: Vec<Limiter>,
    expected_members: u32,
}

impl Fleet {
    /// Reads the URL, and does not connect yet.
    ///
    /// # Errors
    ///
    /// It is no URL of a store, or needs TLS, which `redis` was built without.
    ///
    /// ```
    /// assert!(retry_redis::Fleet::new("redis://:secret@cache.example:6379/0").is_ok());
    /// ```
    pub fn new(url: &str) -> Result<Self, FleetError> {
        let client = redis::Client::open(url.trim())
            .map_err(|_| FleetError { wants_tls: url.contains("ss://") || url.contains("valkeys://") })?;
        Ok(Self { client, limiters: Vec::new(), expected_members: 1 })
    }

    /// Shares this limiter's rates and pause with every process that shares one of the same name.
    ///
    /// ```
    /// # use retry_runtime::Limiter;
    /// let fleet = retry_redis::Fleet::new("redis://cache.example")?.share(Limiter::named("mail")).share(Limiter::named("sms"));
    /// # Ok::<(), retry_redis::FleetError>(())
    /// ```
    pub fn share(mut self, limiter: Limiter) -> Self {
        self.limiters.retain(|shared| shared.name() != limiter.name());
        self.limiters.push(limiter);
        self
    }

    /// Until its first contact with the store, the process takes one part in this many; 1 by default.
    ///
    /// ```
    /// let fleet = retry_redis::Fleet::new("redis://cache.example")?.expected_members(50);
    /// # Ok::<(), retry_redis::FleetError>(())
    /// ```
    pub fn expected_members(self, members: u32) -> Self {
        Self { expected_members: members.max(1), ..self }
    }

    /// Starts the thread that talks to the store, and returns at once.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let url = &format!("redis+unix://{}/socket", folder.path().display());
    /// let membership = retry_redis::Fleet::new(url)?.start();
    /// drop(membership);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn start(self) -> Membership {
        let mut members =
            Vec::from_iter(self.limiters.into_iter().map(|limiter| Member::new(limiter, self.expected_members)));
        let ((stop, stopped), mut store) = (mpsc::channel(), Store::new(self.client));
        let spawned = std::thread::Builder::new().name("retry-redis".to_owned()).spawn(move || {
            loop {
                store.exchange_all(&mut members);
                if stopped.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout) {
                    // A pause that it has only just seen may be why it is leaving.
                    store.exchange_all(&mut members);
                    return store.leave(&members);
                }
            }
        });
        if let Err(error) = spawned {
            tracing::warn!(event = "store_lost", %error, "cannot start a thread, so the first share stays");
        }
        Membership { _stop: stop }
    }
}

/// It leaves out the URL, which may hold a password.
impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet").field("limiters", &self.limiters).finish_non_exhaustive()
    }
}

/// Keeps the process in its fleet. Once it is dropped, the others take over its share, and its limiters keep theirs too.
///
/// ```
/// struct Worker {
///     _fleet: retry_redis::Membership,
/// }
/// ```
#[derive(Debug)]
#[must_use = "the process leaves the fleet when this is dropped"]
pub struct Membership {
    _stop: mpsc::Sender<()>,
}

/// The store's URL was refused. The message never repeats it.
///
/// ```
/// let error = retry_redis::Fleet::new("redis://:hunter2@cache.example:port").unwrap_err();
/// assert!(!format!("{error} {error:?}").contains("hunter2"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FleetError {
    wants_tls: bool,
}

impl fmt::Display for FleetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the store's URL cannot be used; write `redis://[:password@]host[:port][/number]`, with the password percent-encoded")?;
        if self.wants_tls { f.write_str(", and for TLS, switch on a TLS feature of the crate `redis`") } else { Ok(()) }
    }
}

impl Error for FleetError {}
