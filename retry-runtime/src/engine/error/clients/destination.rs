//! Tells whether reqwest followed a redirect. A refusal from there is not the write's own: the first
//! server may have carried the write out, and only then pointed to its result.

/// Where the request of a commit was sent, if that is known.
#[derive(Debug, Default)]
pub struct Destination(#[cfg(feature = "reqwest")] Option<Box<reqwest::Url>>);

#[cfg(feature = "reqwest")]
impl Destination {
    /// `None` is for a body that is streamed, whose builder cannot be looked into.
    pub(crate) fn new(url: Option<&reqwest::Url>) -> Self {
        Self(url.cloned().map(Box::new))
    }

    pub(crate) fn differs_from(&self, answering: &reqwest::Url) -> bool {
        fn without_fragment(url: &reqwest::Url) -> Option<&str> {
            url.as_str().split('#').next()
        }
        let sent_to = self.0.as_deref();
        sent_to.is_some_and(|url| without_fragment(url) != without_fragment(answering))
    }

    pub(crate) fn was_left_before(&self, error: super::Link<'_>) -> bool {
        crate::engine::error::chain::downcast(error)
            .and_then(reqwest::Error::url)
            .is_some_and(|url| self.differs_from(url))
    }
}

#[cfg(not(feature = "reqwest"))]
impl Destination {
    pub(crate) fn was_left_before(&self, _: super::Link<'_>) -> bool {
        false
    }
}
