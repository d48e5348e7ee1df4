//! What it takes to make a request again. Most spares are never needed, so they are cheaper to make than a `Request`,
//! whose headers take two allocations.

use http::{Extensions, HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, Version};
use smallvec::SmallVec;

/// Apart from the rest, so that they are filled where they stay.
pub(crate) type SpareHeaders = SmallVec<[(HeaderName, HeaderValue); 4]>;

pub(crate) struct Spare<Body> {
    method: Method,
    uri: Uri,
    version: Version,
    extensions: Extensions,
    body: Option<Body>,
}

impl<Body> Spare<Body> {
    /// Without a body it is of no use, and takes no headers. An `Option` of the whole would be moved once more.
    #[inline(always)]
    pub(crate) fn new(request: &Request<Body>, body: Option<Body>, headers: &mut SpareHeaders) -> Self {
        if body.is_some() {
            if request.headers().len() > headers.inline_size() {
                headers.reserve_exact(request.headers().len());
            }
            for (name, value) in request.headers() {
                headers.push((name.clone(), value.clone()));
            }
        }
        Self {
            body,
            method: request.method().clone(),
            version: request.version(),
            extensions: request.extensions().clone(),
            uri: request.uri().clone(),
        }
    }

    pub(crate) fn into_request(self, headers: &mut SpareHeaders) -> Option<Request<Body>> {
        let mut request = Request::new(self.body?);
        (*request.method_mut(), *request.uri_mut(), *request.version_mut()) = (self.method, self.uri, self.version);
        (*request.headers_mut(), *request.extensions_mut()) =
            (HeaderMap::from_iter(headers.drain(..)), self.extensions);
        Some(request)
    }
}
