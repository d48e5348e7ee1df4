//! Code that would compile, and then lose data or not be retried.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};

pub(crate) struct Trap {
    pub(crate) span: Span,
    pub(crate) fix: String,
    /// The `#[cfg]`s of what it is about.
    pub(crate) cfgs: TokenStream,
}

impl Trap {
    pub(crate) fn new(span: Span, fix: &str) -> Self {
        Self {
            span,
            fix: fix.to_owned(),
            cfgs: TokenStream::new(),
        }
    }
}

impl ToTokens for Trap {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { span, fix, cfgs } = self;
        tokens.extend(quote_spanned!(*span=> #cfgs ::core::compile_error! { #fix }));
    }
}
