use std::sync::{Arc, OnceLock};

use super::stats::Counters;

/// An annotated function, as watchers know it.
#[expect(missing_debug_implementations, reason = "public only to generated code")]
pub struct Function {
    name: Name,
    pub(crate) is_logged: bool,
    pub(crate) has_fallback: bool,
    /// Where the statistics keep its counters, to spare each call a look-up by name.
    pub(super) counters: OnceLock<Arc<Counters>>,
}

pub(crate) enum Name {
    Given(&'static str),
    /// A block is named after the function around it: `module`, and what the path of an item inside it tells.
    Enclosing {
        module: &'static str,
        item: fn() -> &'static str,
        found: OnceLock<String>,
    },
}

impl Function {
    pub(crate) const fn new(name: Name) -> Self {
        Self { name, is_logged: true, has_fallback: false, counters: const { OnceLock::new() } }
    }

    pub(crate) fn name(&'static self) -> &'static str {
        match &self.name {
            Name::Given(name) => name,
            Name::Enclosing { module, item, found } => found.get_or_init(|| {
                let function = item().rsplit(':').skip(1).find(|part| !part.is_empty() && !part.starts_with('{'));
                let function = function.unwrap_or_default();
                format!("{module}::{}", function.trim_start_matches("r#"))
            }),
        }
    }
}
