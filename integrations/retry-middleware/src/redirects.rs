//! What reqwest's redirects do to a request. It follows them beneath any middleware, with a policy
//! that no middleware can read, and it does not say that it has followed one.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::StatusCode;
use http_body::{Frame, SizeHint};
use reqwest::{Body, Request, Response, Url};

/// Finds out whether a response answers the write that was sent, or a request behind its redirect.
///
/// Another URL shows most redirects, but a form's page often redirects to itself. reqwest keeps a
/// request's body until the response comes, and drops it when a redirect turns the write into a
/// GET. So a body that is gone before the response is there shows those.
pub(crate) struct RedirectWatch {
    url: Url,
    body: Option<Weak<()>>,
}

impl RedirectWatch {
    pub(crate) fn on(request: &mut Request) -> Self {
        Self {
            url: request.url().clone(),
            body: watch_body(request),
        }
    }

    /// Gives the response, and whether it came from behind a redirect.
    pub(crate) async fn during<E>(
        mut self,
        sending: impl Future<Output = Result<Response, E>>,
    ) -> Result<(Response, bool), E> {
        let (mut sending, mut was_dropped) = (pin!(sending), false);
        let response = poll_fn(|cx| {
            was_dropped = self
                .body
                .as_ref()
                .is_some_and(|body| body.strong_count() == 0);
            sending.as_mut().poll(cx)
        })
        .await?;
        self.url.set_fragment(response.url().fragment());
        let is_after_redirect = was_dropped || self.url != *response.url();
        Ok((response, is_after_redirect))
    }
}

/// A body in memory, whose last copy drops a token.
struct Watched {
    body: Body,
    token: Arc<()>,
}

impl AsRef<[u8]> for Watched {
    fn as_ref(&self) -> &[u8] {
        self.body.as_bytes().unwrap_or_default()
    }
}

/// `None` for a stream, of which reqwest keeps no copy.
fn watch_body(request: &mut Request) -> Option<Weak<()>> {
    if request.body().is_some_and(|body| body.as_bytes().is_none()) {
        return None;
    }
    let watched = Watched {
        body: request.body_mut().take().unwrap_or_default(),
        token: Arc::new(()),
    };
    let watch = Arc::downgrade(&watched.token);
    *request.body_mut() = Some(Bytes::from_owner(watched).into());
    Some(watch)
}

/// Keeps reqwest from following the redirects that [`was_stopped`] names, since it follows those
/// only with a body that it can copy.
pub(crate) fn stop_at_redirect(request: &mut Request) {
    let body = request.body_mut();
    *body = Some(Body::wrap(Uncopied(body.take().unwrap_or_default())));
}

pub(crate) fn was_stopped(status: StatusCode) -> bool {
    matches!(status.as_u16(), 301 | 302 | 307 | 308)
}

struct Uncopied(Body);

impl http_body::Body for Uncopied {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<reqwest::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.0).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    /// One that says that it is empty is copied after all.
    fn size_hint(&self) -> SizeHint {
        if self.0.is_end_stream() {
            SizeHint::new()
        } else {
            self.0.size_hint()
        }
    }
}
