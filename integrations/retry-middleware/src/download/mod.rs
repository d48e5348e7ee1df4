//! Downloads a file whole, through any number of cuts.

mod draft;
mod error;
mod reply;
mod transfer;

use std::fmt;
use std::path::PathBuf;
use std::pin::Pin;
use std::time::Duration;

pub use error::DownloadError;
use reqwest::{Client, IntoUrl, RequestBuilder};
use retry_runtime::on::Transient;
use retry_runtime::{Policy, retrying};
pub use transfer::Progress;

use self::draft::Draft;
use self::transfer::{OnProgress, Transfer};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Downloads `url` to `path` when it is awaited, and gives the file's size.
///
/// The bytes go to a draft beside `path`, which takes its place only once all of them are there.
/// After a cut, the download asks for the rest if the server has given the file's size and a strong
/// validator, and starts over otherwise. The count of retries starts again whenever the download
/// gets further than it has been, so a long file outlasts many cuts, and a server that always cuts
/// at the same place is given up.
///
/// ```no_run
/// # async fn fetch() -> Result<(), retry_middleware::DownloadError> {
/// let client = reqwest::Client::new();
/// retry_middleware::download(&client, "https://example.com/data.csv", "data.csv")
///     .on_progress(|progress| println!("{} of {:?} bytes", progress.received, progress.total))
///     .await?;
/// # Ok(()) }
/// ```
///
/// # Cancel safety
///
/// Dropping the future removes the draft, and leaves `path` either as it was or whole.
pub fn download<'a>(client: &Client, url: impl IntoUrl, path: impl Into<PathBuf>) -> Download<'a> {
    Download {
        request: client.get(url),
        path: path.into(),
        policy: Policy::new(),
        timeout: DEFAULT_TIMEOUT,
        on_progress: Box::new(|_| {}),
    }
}

/// The settings of a [`download`], which starts when this is awaited.
#[must_use = "a download does nothing until it is awaited"]
pub struct Download<'a> {
    request: RequestBuilder,
    path: PathBuf,
    policy: Policy,
    timeout: Duration,
    on_progress: OnProgress<'a>,
}

impl<'a> Download<'a> {
    /// The count of retries without progress, the waits and the deadline.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// The longest that the server may be silent. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Is called as the bytes arrive. The count goes back if the download has to start over.
    pub fn on_progress(self, on_progress: impl FnMut(Progress) + Send + 'a) -> Self {
        Self {
            on_progress: Box::new(on_progress),
            ..self
        }
    }

    async fn run(self) -> Result<u64, DownloadError> {
        let (client, request) = self.request.build_split();
        let (request, policy) = (request?, self.policy);
        let draft = Draft::beside(self.path)
            .await
            .map_err(DownloadError::File)?;
        let mut transfer = Transfer::new(client, request, draft, self.timeout, self.on_progress);
        retrying!(
            name = "retry_middleware::download",
            policy = policy,
            worker = false,
            on = Transient | DownloadError::Incomplete(_),
            // Nobody knows how much of a failed write is in the draft.
            except = DownloadError::File(_),
            chaos_error = |_| DownloadError::Incomplete("a test has injected a fault"),
            async |attempt| transfer.go_on(attempt).await
        )
        .await?;
        transfer
            .into_draft()
            .replace_target()
            .await
            .map_err(DownloadError::File)
    }
}

impl<'a> IntoFuture for Download<'a> {
    type Output = Result<u64, DownloadError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl fmt::Debug for Download<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}
