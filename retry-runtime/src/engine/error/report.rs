use core::fmt::{self, Debug, Display};

use super::chain::Link;

/// An error with its type erased.
pub(crate) struct Report<'a> {
    pub(crate) chain: Option<Link<'a>>,
    /// Whether the chain begins with the error itself.
    #[cfg_attr(
        not(feature = "tracing"),
        expect(dead_code, reason = "only the log asks")
    )]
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

#[cfg(feature = "std")]
impl<'a> Report<'a> {
    pub(crate) fn of<E: core::error::Error + 'static>(error: &'a E) -> Self {
        let type_name = core::any::type_name::<E>();
        Self {
            chain: Some(error),
            is_head_of_chain: true,
            text: Text::Display(error),
            type_name,
        }
    }
}
