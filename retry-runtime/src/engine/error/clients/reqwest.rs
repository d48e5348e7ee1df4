use crate::engine::error::chain::{Link, links};
use crate::engine::error::http::HttpError;
use crate::engine::error::io::ended_early;
use crate::engine::error::text::text_of;
use crate::engine::reading::Reading;

#[doc(hidden)]
#[macro_export]
macro_rules! __read_reqwest {
    (error = $error:expr) => {{
        let error = $error;
        let status = error.status().map(|status| status.as_u16());
        #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
        let is_connect = error.is_connect();
        #[cfg(all(target_family = "wasm", target_os = "unknown"))]
        let is_connect = error.is_request() || error.is_decode();
        $crate::__reading::reqwest(error, status, error.is_timeout(), is_connect)
    }};
    ($($driver:tt)*) => {{
        $crate::__needs_hyper!("reqwest");
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            let error = __reading::downcast::<__driver::Error>(link)?;
            $crate::__read_reqwest!(error = error)
        }
        read as __reading::Reader
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __read_reqwest_middleware {
    ($($driver:tt)*) => {{
        $crate::__needs_hyper!("reqwest_middleware");
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            // Both variants are transparent.
            match __reading::downcast(link) {
                Some(__driver::Error::Reqwest(error)) => __reading::beneath(error, read),
                Some(__driver::Error::Middleware(error)) => __reading::beneath(error.as_ref(), read),
                None => {
                    let error = __reading::field_of(__driver::Error::Reqwest, link)?;
                    $crate::__read_reqwest!(error = error)
                }
            }
        }
        read as __reading::Reader
    }};
}

/// By their text: `is_dns` is missing from most versions, and the rest are private. A request is
/// "canceled" when it waited for an HTTP/2 connection that another request failed to make.
/// JavaScript's `fetch` gives a `TypeError` for any failure of the network.
const FAILED_CONNECTS: &[&str] = &[
    "JsValue(TypeError",
    "dns error",
    "request was canceled",
    "tunnel error: unexpected end of file",
    "unexpected eof while tunneling",
];

pub fn reqwest(
    error: Link<'_>,
    status: Option<u16>,
    is_timeout: bool,
    is_connect: bool,
) -> Option<Reading> {
    let has_failed = |link: Link<'_>| {
        FAILED_CONNECTS
            .iter()
            .any(|text| text_of(link).starts_with(text))
    };
    match status {
        // `error_for_status` keeps the status, though not the hint.
        Some(status) => Some(Reading::http(&HttpError::new(status))),
        None if is_timeout => Some(Reading::timeout()),
        // `is_connect` is also true of a bad certificate, and `is_decode` of both a truncated body
        // and bad JSON.
        None => (ended_early(error) || (is_connect && links(Some(error)).any(has_failed)))
            .then(Reading::lost_connection),
    }
}
