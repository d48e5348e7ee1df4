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

    /// Where a partial response ends, if it is of this version and starts at `offset`.
    pub(super) fn end_of_part(&self, headers: &HeaderMap, offset: u64) -> Option<u64> {
        let validator = self.resumable_by()?;
        // A server that has checked `If-Range` need not repeat a date, but one that ignores it may
        // have sent another version.
        let is_same = headers.get(ETAG).or(headers.get(LAST_MODIFIED)) == Some(validator);
        let (range, size) = text(headers, CONTENT_RANGE)?
            .strip_prefix("bytes ")?
            .split_once('/')?;
        let (first, last) = range.split_once('-')?;
        let [first, last, size] = [first, last, size].map(|number| number.parse::<u64>().ok());
        let fits = first == Some(offset) && first <= last && last < size && size == self.size;
        last.filter(|_| is_same && fits).map(|last| last + 1)
    }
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
