#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(unreachable_pub)]

mod member;
mod store;

use std::error::Error;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use member::{Member, TICK};
use retry_runtime::Limiter;
use store::Store;

/// The longest that leaving may hold up the end of a process.
const FAREWELL: Duration = Duration::from_millis(800);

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
    /// It is no URL of a store, or needs the feature `tls`.
    ///
    /// ```
    /// assert!(retry_redis::Fleet::new("redis://:secret@cache.example:6379/0").is_ok());
    /// ```
    pub fn new(url: &str) -> Result<Self, FleetError> {
        let client = redis::Client::open(url.trim()).map_err(|_| FleetError {
            wants_tls: url.contains("ss://") || url.contains("valkeys://"),
        })?;
        #[cfg(feature = "tls")]
        if matches!(
            client.get_connection_info().addr(),
            redis::ConnectionAddr::TcpTls { .. }
        ) {
            // It changes nothing if the program has installed a provider.
            #[allow(
                deprecated,
                reason = "the other provider needs CMake, and minutes to build"
            )]
            let _ = rustls::crypto::ring::default_provider().install_default();
        }
        Ok(Self {
            client,
            limiters: Vec::new(),
            expected_members: 1,
        })
    }

    /// Shares this limiter's rates and pause with every process that shares one of the same name.
    ///
    /// ```
    /// # use retry_runtime::Limiter;
    /// let fleet = retry_redis::Fleet::new("redis://cache.example")?.share(Limiter::named("mail")).share(Limiter::named("sms"));
    /// # Ok::<(), retry_redis::FleetError>(())
    /// ```
    pub fn share(mut self, limiter: Limiter) -> Self {
        self.limiters
            .retain(|shared| shared.name() != limiter.name());
        self.limiters.push(limiter);
        self
    }

    /// Until its first contact with the store, the process takes one part in this many; 1 by
    /// default.
    ///
    /// ```
    /// let fleet = retry_redis::Fleet::new("redis://cache.example")?.expected_members(50);
    /// # Ok::<(), retry_redis::FleetError>(())
    /// ```
    pub fn expected_members(self, members: u32) -> Self {
        Self {
            expected_members: members.max(1),
            ..self
        }
    }

    /// Starts the thread that talks to the store, and returns at once. Calls wait for its first
    /// exchange, for a second at most.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let url = &format!("redis+unix://{}/socket", folder.path().display());
    /// let membership = retry_redis::Fleet::new(url)?.start();
    /// drop(membership);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn start(self) -> Membership {
        let members = Vec::from_iter(
            self.limiters
                .into_iter()
                .map(|limiter| Member::new(limiter, self.expected_members)),
        );
        let ((stop, stopped), (running, ended)) = (mpsc::channel(), mpsc::channel());
        let spawned = std::thread::Builder::new()
            .name("retry-redis".to_owned())
            .spawn(move || {
                let _running = running;
                if let Err(panic) = catch_unwind(AssertUnwindSafe(|| {
                    share(Store::new(self.client), members, &stopped)
                })) {
                    let error = panic
                        .downcast_ref::<String>()
                        .map(String::as_str)
                        .or(panic.downcast_ref().copied());
                    tracing::warn!(
                        event = "store_lost",
                        error,
                        "the thread has panicked, so the last share stays for good"
                    );
                }
            });
        if let Err(error) = spawned {
            tracing::warn!(event = "store_lost", %error, "cannot start a thread, so the first share stays");
        }
        Membership {
            stop,
            ended: Mutex::new(ended),
        }
    }
}

fn share(mut store: Store, mut members: Vec<Member>, stopped: &Receiver<()>) {
    store.exchange_all(&mut members, false);
    while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        store.exchange_all(&mut members, false);
    }
    store.exchange_all(&mut members, true);
}

/// It leaves out the URL, which may hold a password.
impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet")
            .field("limiters", &self.limiters)
            .finish_non_exhaustive()
    }
}

/// Keeps the process in its fleet. Dropping it tells the others of its pauses and of what it has
/// used, which blocks for under a second. They then take over its share, and its limiters keep
/// theirs too.
///
/// ```
/// struct Worker {
///     _fleet: retry_redis::Membership,
/// }
/// ```
#[derive(Debug)]
#[must_use = "the process leaves the fleet when this is dropped"]
pub struct Membership {
    stop: Sender<()>,
    /// Under a lock only so that this is `Sync`.
    ended: Mutex<Receiver<()>>,
}

impl Drop for Membership {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self
            .ended
            .get_mut()
            .map(|ended| ended.recv_timeout(FAREWELL));
    }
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
        f.write_str(
            "the store's URL cannot be used; write `redis://[:password@]host[:port][/number]`, \
             with the password percent-encoded",
        )?;
        if self.wants_tls {
            f.write_str(", and for TLS, switch on the feature `tls` of retry-redis")
        } else {
            Ok(())
        }
    }
}

impl Error for FleetError {}
