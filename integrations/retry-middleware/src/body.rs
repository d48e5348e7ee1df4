use std::ops::{Deref, DerefMut};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, Limited};

use crate::held::Held;

/// A longer body of a failed response is not worth its connection.
const MOST_DRAINED: usize = 64 * 1024;

pin_project_lite::pin_project! {
    /// A response's own body. Under a limiter with a written `concurrency`, it has the permit until
    /// it ends or is dropped.
    #[derive(Debug, Default)]
    pub struct ResponseBody<Inner> {
        #[pin]
        inner: Inner,
        held: Held,
    }
}

impl<Inner> ResponseBody<Inner> {
    pub(crate) fn new(inner: Inner, held: Held) -> Self {
        Self { inner, held }
    }

    /// The inner service's body. This gives the permit back.
    pub fn into_inner(self) -> Inner {
        self.inner
    }
}

impl<Inner> Deref for ResponseBody<Inner> {
    type Target = Inner;

    fn deref(&self) -> &Inner {
        &self.inner
    }
}

impl<Inner> DerefMut for ResponseBody<Inner> {
    fn deref_mut(&mut self) -> &mut Inner {
        &mut self.inner
    }
}

impl<Inner: Body> Body for ResponseBody<Inner> {
    type Data = Inner::Data;
    type Error = Inner::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Inner::Data>, Inner::Error>>> {
        let mut this = self.project();
        let frame = ready!(this.inner.as_mut().poll_frame(cx));
        this.held.see(frame.as_ref(), this.inner.is_end_stream());
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

pub(crate) type Draining = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Reads a body to its end, so that its connection can serve the retry.
pub(crate) fn drain(
    body: impl Body<Data: Send, Error: Into<tower::BoxError>> + Send + 'static,
) -> Draining {
    Box::pin(async {
        let mut body = pin!(Limited::new(body, MOST_DRAINED));
        while let Some(Ok(_)) = body.frame().await {}
    })
}
