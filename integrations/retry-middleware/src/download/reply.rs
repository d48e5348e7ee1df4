//! What the head of a response says about the file.

use http::header::{
    CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, DATE, ETAG, LAST_MODIFIED, TRANSFER_ENCODING,
};
use http::{HeaderMap, HeaderValue, Version};
use reqwest::Response;

use crate::headers::text;

/// One version of a file, as far as the server has described it.
#[derive(Default, PartialEq)]
pub(super) struct FileVersion {
    /// A strong validator, which promises the same bytes whenever it is the same.
    pub(super) validator: Option<HeaderValue>,
    /// reqwest removes it from a response that it decompresses, whose offsets are not the file's.
    pub(super) size: Option<u64>,
}

impl FileVersion {
    pub(super) fn of_whole(headers: &HeaderMap) -> Self {
        let size = text(headers, CONTENT_LENGTH).and_then(|size| size.parse().ok());
        Self {
            validator: strong_validator(headers).cloned(),
            size,
        }
    }

    /// The value for `If-Range`, if a download of this version can be resumed.
    pub(super) fn resumable_by(&self) -> Option<&HeaderValue> {
        self.size.and(self.validator.as_ref())
    }

    /// Whether a response with status 200 can hold a whole file. Some servers give that status to a
    /// part, which then has a range, or is not of the size that this version is known to have.
    pub(super) fn allows_as_whole(&self, headers: &HeaderMap) -> bool {
        let other = Self::of_whole(headers);
        let is_resized = self.resumable_by().is_some()
            && other.resumable_by() == self.resumable_by()
            && other.size != self.size;
        let is_all = |(first, last, size): (u64, u64, u64)| first == 0 && last + 1 == size;
        let has_no_range = !headers.contains_key(CONTENT_RANGE);
        !is_resized && (has_no_range || content_range(headers).is_some_and(is_all))
    }

    /// Where a partial response ends, if it is of this version and starts at `offset`.
    pub(super) fn end_of_part(&self, headers: &HeaderMap, offset: u64) -> Option<u64> {
        let validator = self.resumable_by()?;
        // A server that has checked `If-Range` need not repeat a date, but one that ignores it may
        // have sent another version.
        let is_same = headers.get(ETAG).or(headers.get(LAST_MODIFIED)) == Some(validator);
        let (first, last, size) = content_range(headers)?;
        (is_same && first == offset && Some(size) == self.size).then_some(last + 1)
    }
}

/// The first byte, the last, and the size of the file. `None` unless they make sense.
fn content_range(headers: &HeaderMap) -> Option<(u64, u64, u64)> {
    let (range, size) = text(headers, CONTENT_RANGE)?
        .strip_prefix("bytes ")?
        .split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let (first, last, size) = (first.parse().ok()?, last.parse().ok()?, size.parse().ok()?);
    (first <= last && last < size).then_some((first, last, size))
}

/// A file can change twice within a second, so a date is only strong once that second has passed.
fn strong_validator(headers: &HeaderMap) -> Option<&HeaderValue> {
    if let Some(tag) = headers.get(ETAG) {
        return tag.as_bytes().starts_with(b"\"").then_some(tag);
    }
    let date = |name| httpdate::parse_http_date(text(headers, name)?).ok();
    headers.get(LAST_MODIFIED).filter(|_| {
        date(LAST_MODIFIED)
            .zip(date(DATE))
            .is_some_and(|(changed, now)| changed < now)
    })
}

/// An encoding that the client has not undone.
pub(super) fn encoding(headers: &HeaderMap) -> Option<&str> {
    text(headers, CONTENT_ENCODING)
        .filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("identity"))
}

/// Whether the body may end only by the closing of its connection, which looks just like a cut.
pub(super) fn has_unmarked_end(response: &Response) -> bool {
    let headers = response.headers();
    response.version() < Version::HTTP_2
        && !headers.contains_key(CONTENT_LENGTH)
        && !headers.contains_key(TRANSFER_ENCODING)
}
