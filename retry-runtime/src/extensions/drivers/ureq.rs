//! ureq 3 has no source chain, and shares no variant with ureq 2.

use std::io;

use super::shorthand::is;
use crate::engine::error::chain::{Link, downcast};
use crate::engine::error::http::HttpError;
use crate::engine::error::io::cause_in_text;
use crate::engine::error::io::ended_early;
use crate::engine::error::text::text_of;
use crate::engine::error::{Cause, Reading};

#[doc(hidden)]
#[macro_export]
macro_rules! __read_ureq {
    ($($driver:tt)*) => {{
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            #[allow(unused_imports)]
            use __reading::absent::variants::*;
            let Some(error) = __reading::downcast::<__driver::Error>(link) else { return __reading::ureq_body(link) };
            {
                #[allow(unused_imports)]
                use __driver::Error::*;
                if let Some(Status(status, response)) = __reading::owner_of_pair(Status, link) {
                    return __reading::ureq_status(*status, response.header("retry-after"), response.header("date"));
                }
                match __reading::owner_of(Io, link) {
                    Some(Io(error)) => __reading::ureq_io(error, read),
                    _ => __reading::ureq_other(error),
                }
            }
        }
        read as __reading::Reader
    }};
}

/// How ureq says that a response was cut off.
const CUT_OFF: &[&str] = &[
    "Peer disconnected",
    "Header field didn't end with",
    "response body closed before all bytes were read",
];

fn is_cut_off(text: &str) -> bool {
    CUT_OFF.iter().any(|start| text.starts_with(start))
}

/// An `io::Error` of ureq's own making, which is all that a body gives when it is read through
/// `io::Read`.
pub fn ureq_body(link: Link<'_>) -> Option<Reading> {
    let error = downcast::<io::Error>(link)?;
    is_cut_off(&text_of(error)).then_some(Cause::Connection.into())
}

pub fn ureq_status(status: u16, retry_after: Option<&str>, date: Option<&str>) -> Option<Reading> {
    let error = HttpError::new(status)
        .retry_after(retry_after.unwrap_or_default())
        .date(date.unwrap_or_default());
    Some(Reading::http(&error))
}

pub fn ureq_io(error: Link<'_>, read: crate::engine::reading::Reader) -> Option<Reading> {
    if ended_early(error) {
        is(Cause::Connection)
    } else {
        super::reading::beneath(error, read)
    }
}

/// By its text, since a variant without fields cannot have a stand-in.
pub fn ureq_other(error: Link<'_>) -> Option<Reading> {
    let text = text_of(error);
    // These two only print the io error that stopped them.
    let text = text
        .strip_prefix("json: ")
        .or(text.split_once(" decompression failed: ").map(|(_, io)| io))
        .unwrap_or(&text);
    match text.split_once(": ").unwrap_or((text, "")) {
        ("http status", status) => ureq_status(status.parse().ok()?, None, None),
        ("timeout", _) => is(Cause::Timeout),
        ("host not found" | "connection failed", "") => is(Cause::Connection),
        ("CONNECT proxy failed", "proxy server did not respond") => is(Cause::Connection),
        _ if is_cut_off(text) || ended_early(error) => is(Cause::Connection),
        _ => cause_in_text(text, None).map(Into::into),
    }
}
