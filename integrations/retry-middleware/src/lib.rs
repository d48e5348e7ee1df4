#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(unreachable_pub)]

mod body;
mod call;
mod channel_id;
#[cfg(feature = "reqwest")]
mod download;
#[cfg(feature = "tonic")]
mod grpc;
mod grpc_codes;
mod headers;
mod held;
mod inbound;
mod layer;
#[cfg(feature = "reqwest")]
mod middleware;
#[cfg(feature = "reqwest")]
mod redirects;
mod repeats;
mod rules;
mod service;
mod setback;
#[cfg(feature = "tonic")]
mod tonic_timers;

pub use body::ResponseBody;
#[cfg(feature = "reqwest")]
pub use download::{Download, DownloadError, Progress, download};
#[cfg(feature = "tonic")]
pub use grpc::Grpc;
pub use inbound::{Inbound, InboundLayer};
pub use layer::{CloneBody, CopyBody, RetryLayer};
pub use service::Retry;

/// A request extension that says whether the request may be sent more than once, whatever its
/// method and headers. With reqwest-middleware, give it to `with_extension`.
///
/// ```
/// let search = http::Request::post("http://localhost/search").extension(retry_middleware::Repeat(true)).body(())?;
/// # Ok::<(), http::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repeat(pub bool);

/// A response extension with the number of attempts that the request took, hedges included.
///
/// ```
/// fn was_retried(response: &http::Response<()>) -> bool {
///     response.extensions().get().is_some_and(|retry_middleware::Attempts(count)| *count > 1)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempts(pub u32);
