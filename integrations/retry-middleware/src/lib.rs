#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(unreachable_pub)]

mod body;
mod call;
#[cfg(feature = "tonic")]
mod grpc;
mod headers;
mod inbound;
mod layer;
#[cfg(feature = "reqwest")]
mod middleware;
mod repeats;
mod rules;
mod service;
mod setback;

pub use body::ResponseBody;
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
