//! The requests of one download, and what it remembers between them.

use std::time::Duration;

use http::header::{ACCEPT_ENCODING, IF_RANGE, RANGE};
use http::{HeaderValue, StatusCode};
use reqwest::{Client, Request, RequestBuilder, Response};
use retry_runtime::Attempt;
use retry_runtime::http::{CheckStatus, HttpError};

use super::draft::Draft;
use super::error::DownloadError::{self, Incomplete};
use super::reply::{self, FileVersion};

/// A new version of the file gets its retries anew, but only this often, so that a download ends.
const MOST_NEW_VERSIONS: u32 = 3;

/// How far a [`download`](super::download()) has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The bytes that have arrived.
    pub received: u64,
    /// The file's size, if the server has given it.
    pub total: Option<u64>,
}

pub(super) type OnProgress<'a> = Box<dyn FnMut(Progress) + Send + 'a>;

pub(super) struct Transfer<'a> {
    client: Client,
    request: Request,
    timeout: Duration,
    on_progress: OnProgress<'a>,
    /// It always holds a start of `version`, or nothing.
    draft: Draft,
    version: FileVersion,
    new_versions: u32,
    /// The most that the draft has held. Only a byte beyond that is progress.
    furthest: u64,
    /// The length of the last body whose end could not be told from a cut.
    unconfirmed_length: Option<u64>,
}

impl<'a> Transfer<'a> {
    pub(super) fn new(
        client: Client,
        request: Request,
        draft: Draft,
        timeout: Duration,
        on_progress: OnProgress<'a>,
    ) -> Self {
        Self {
            client,
            request,
            timeout,
            on_progress,
            draft,
            version: FileVersion::default(),
            new_versions: 0,
            furthest: 0,
            unconfirmed_length: None,
        }
    }

    pub(super) fn into_draft(self) -> Draft {
        self.draft
    }

    /// One attempt. `Ok` means that the draft is the whole file.
    pub(super) async fn go_on(&mut self, attempt: Attempt<'_>) -> Result<(), DownloadError> {
        while self.version.size != Some(self.draft.length()) {
            let response = in_time(self.timeout, self.next_request()?.send()).await?;
            if self.may_be_mislabelled_part(&response) {
                self.draft.clear().await.map_err(DownloadError::File)?;
                continue;
            }
            let has_unmarked_end = reply::has_unmarked_end(&response);
            let (response, end) = self.accept(response).await?;
            self.receive(response, end, attempt).await?;
            if end.is_none() && (!has_unmarked_end || self.confirm_length()?) {
                break;
            }
        }
        Ok(())
    }

    fn next_request(&self) -> Result<RequestBuilder, DownloadError> {
        let request = self
            .request
            .try_clone()
            .ok_or(Incomplete("its request cannot be copied"))?;
        let request = RequestBuilder::from_parts(self.client.clone(), request)
            .header(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(match (self.draft.length(), self.version.resumable_by()) {
            (0, _) | (_, None) => request,
            (offset, Some(validator)) => request
                .header(RANGE, format!("bytes={offset}-"))
                .header(IF_RANGE, validator),
        })
    }

    /// Some servers give status 200 to the range of a file that has changed. Nothing in such a
    /// response tells it from the whole file, so that is asked for without a range.
    fn may_be_mislabelled_part(&self, response: &Response) -> bool {
        let had_range = self.draft.length() > 0 && self.version.resumable_by().is_some();
        had_range
            && response.status() == StatusCode::OK
            && FileVersion::of_whole(response.headers()) != self.version
    }

    /// Readies the draft for the response's body, and gives the offset at which that has to end.
    async fn accept(
        &mut self,
        response: Response,
    ) -> Result<(Response, Option<u64>), DownloadError> {
        if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            return Err(self.start_over("the file has become shorter").await);
        }
        let response = response.check_status().map_err(DownloadError::Status)?;
        let headers = response.headers();
        let encoding = reply::encoding(headers);
        let end = match (response.status(), encoding) {
            (StatusCode::OK, Some(encoding)) => {
                return Err(DownloadError::Encoded(encoding.into()));
            }
            (StatusCode::OK, None) if !self.version.allows_as_whole(headers) => {
                return Err(self
                    .start_over("the server sent a part as if it were the whole")
                    .await);
            }
            (StatusCode::OK, None) => {
                self.draft.clear().await.map_err(DownloadError::File)?;
                self.change_to(FileVersion::of_whole(headers));
                self.version.size
            }
            (StatusCode::PARTIAL_CONTENT, _) => {
                match self.version.end_of_part(headers, self.draft.length()) {
                    Some(end) if encoding.is_none() => Some(end),
                    _ => {
                        return Err(self
                            .start_over("the server sent another part than the rest")
                            .await);
                    }
                }
            }
            (status, _) => return Err(DownloadError::Status(HttpError::new(status.as_u16()))),
        };
        Ok((response, end))
    }

    fn change_to(&mut self, mut version: FileVersion) {
        if version.validator.is_some() && version.validator == self.version.validator {
            version.size = version.size.or(self.version.size);
        }
        let is_new = version != self.version && version.resumable_by().is_some();
        if is_new && self.furthest > 0 && self.new_versions < MOST_NEW_VERSIONS {
            self.new_versions += 1;
            self.furthest = 0;
        }
        self.version = version;
    }

    async fn receive(
        &mut self,
        mut response: Response,
        end: Option<u64>,
        attempt: Attempt<'_>,
    ) -> Result<(), DownloadError> {
        while let Some(chunk) = in_time(self.timeout, response.chunk()).await? {
            let received = self.draft.length() + chunk.len() as u64;
            if end.is_some_and(|end| received > end) {
                return Err(self
                    .start_over("the server sent more than it had announced")
                    .await);
            }
            self.draft
                .append(&chunk)
                .await
                .map_err(DownloadError::File)?;
            if received > self.furthest {
                self.furthest = received;
                attempt.progressed();
            }
            (self.on_progress)(Progress {
                received,
                total: self.version.size,
            });
        }
        if end.is_some_and(|end| self.draft.length() < end) {
            return Err(Incomplete("the server sent less than it had announced"));
        }
        Ok(())
    }

    /// A body that ends with its connection is only believed if it comes twice in a row with the
    /// same length, and none has been longer. `false` asks for the second.
    fn confirm_length(&mut self) -> Result<bool, DownloadError> {
        let length = self.draft.length();
        match self.unconfirmed_length.replace(length) {
            None => Ok(false),
            Some(earlier) if earlier == length && length == self.furthest => Ok(true),
            Some(_) => Err(Incomplete(
                "the server gives no size, and the lengths that it sent differ",
            )),
        }
    }

    /// Has the next attempt ask for the whole file, and gives the error for this one.
    async fn start_over(&mut self, why: &'static str) -> DownloadError {
        self.draft
            .clear()
            .await
            .map_or_else(DownloadError::File, |()| Incomplete(why))
    }
}

/// The attribute's `timeout` would not do, since it counts from the last progress, and bytes that
/// arrive for the second time are none.
async fn in_time<T>(
    timeout: Duration,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, DownloadError> {
    let result = tokio::time::timeout(timeout, step).await;
    Ok(result.map_err(|elapsed| DownloadError::Silent(elapsed.into()))??)
}
