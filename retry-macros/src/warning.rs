use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};

use crate::tokens::at;

/// For a mistake in code that has compiled before, and so must go on compiling.
pub(crate) struct Warning {
    pub(crate) span: Span,
    pub(crate) fix: String,
    /// The `#[cfg]`s of what it is about.
    pub(crate) cfgs: TokenStream,
}

impl Warning {
    pub(crate) fn new(span: Span, fix: &str) -> Self {
        Self { span, fix: fix.to_owned(), cfgs: TokenStream::new() }
    }
}

/// The use of a deprecated constant, which is the only warning that a macro can give on stable Rust.
impl ToTokens for Warning {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { span, fix, cfgs } = self;
        tokens.extend(quote_spanned! {at(*span)=>
            #cfgs
            const _: () = {
                #[deprecated = #fix]
                const RETRY_WARNING: () = ();
                RETRY_WARNING
            };
        });
    }
}
