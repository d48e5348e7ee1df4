/// A function's name, or a prefix followed by `*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pattern(pub(crate) String);

impl Pattern {
    pub(crate) fn new(name: &str) -> Self {
        Self(name.trim().to_owned())
    }

    #[cfg(any(feature = "catalog", feature = "chaos"))]
    pub(crate) fn matches(&self, function: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(prefix) => function.starts_with(prefix),
            None => self.0 == function,
        }
    }
}
