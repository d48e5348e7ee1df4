use core::fmt::{self, Debug, Display};

use super::chain::Link;

/// An error with its type erased.
#[allow(missing_debug_implementations, reason = "public only to generated code")]
pub struct Report<'a> {
    pub(crate) chain: Option<Link<'a>>,
    /// Whether the chain begins with the error itself.
    #[cfg_attr(not(feature = "tracing"), expect(dead_code, reason = "only the log asks"))]
    pub(crate) is_head_of_chain: bool,
    pub(crate) text: Text<'a>,
    pub(crate) type_name: &'static str,
}

pub(crate) enum Text<'a> {
    Display(&'a dyn Display),
    Debug(&'a dyn Debug),
    TypeName,
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text {
            Text::Display(error) => Display::fmt(error, f),
            Text::Debug(error) => Debug::fmt(error, f),
            Text::TypeName => f.write_str(self.type_name),
        }
    }
}

/// So that the report is built inside the cold call that takes it. A closure would cost each function more to compile.
#[allow(missing_debug_implementations, reason = "public only to generated code")]
pub struct Reporter<'a, E> {
    pub(crate) error: &'a E,
    pub(crate) read: fn(&'a E) -> Report<'a>,
}

impl<'a, E> Reporter<'a, E> {
    #[inline(always)]
    pub fn read(self) -> Report<'a> {
        (self.read)(self.error)
    }
}
