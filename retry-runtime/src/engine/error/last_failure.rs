use std::fmt;
use std::sync::Arc;

use super::text::escaped;

/// The text of the latest attempt that had failed before one of these errors was made. It is no
/// source, since that would be read as the error's cause, and be printed twice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LastFailure(Option<Arc<str>>);

impl LastFailure {
    pub(crate) fn new(text: Option<String>) -> Self {
        Self(text.map(Arc::from))
    }

    pub(crate) fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }
}

impl fmt::Display for LastFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |text| {
            write!(f, "; the last failure was: {}", escaped(text))
        })
    }
}
