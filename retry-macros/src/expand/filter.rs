//! `on`, `except` and `when`.

use proc_macro2::TokenStream;
use quote::quote_spanned;

use super::{Expansion, code};
use crate::operation::ErrorType;
use crate::options::Alternative;
use crate::tokens::ends;

impl Expansion<'_> {
    /// `on = A | B, when = f` becomes `UNFILTERED.on(&[TEST_A, TEST_B]).when(__error, f)`.
    pub(super) fn filter(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let mut filter = code!(#private::UNFILTERED);
        for (method, alternatives) in [(code!(on), &options.on), (code!(except), &options.except)] {
            if !alternatives.is_empty() {
                let tests = alternatives.iter().map(|alternative| self.test(alternative));
                filter.extend(code!(.#method(&[#(#tests),*])));
            }
        }
        if let Some(when) = options.hook("when") {
            let hook = self.hook(when, 1);
            filter.extend(quote_spanned!(ends(when).0=> .when(__error, #hook)));
        }
        filter
    }

    fn test(&self, alternative: &Alternative) -> TokenStream {
        let private = &self.private;
        // The pattern goes in a closure first, which lets inference name the type that it matches.
        let by_pattern =
            |arm: TokenStream| code!(#private::pattern(|__link| match __link { #arm => true, _ => false }));
        let (span, named) = match alternative {
            Alternative::Type(path) => (ends(path).1, code!(#private::name::<#path>())),
            Alternative::Variant(path) => (ends(path).1, by_pattern(code!(#path { .. }))),
            Alternative::Pattern { pattern, guard, constants } => {
                let guard = guard.as_ref().map(|guard| self.user(guard)).map(|guard| code!(if #guard));
                let test = by_pattern(code!(#pattern #guard));
                (ends(pattern).0, code!(({ #(let _ = &#constants;)* #test })))
            }
        };
        let life = if self.operation.output.error == ErrorType::Owned { code!(Owned) } else { code!(MayBorrow) };
        let cut = if self.options.timeout.is_some() { code!(__timed_out) } else { code!(()) };
        let verdict = quote_spanned!(span=> .verdict());
        code!(#named.against(__error, #private::examine(__error).reach(), #private::#life, #cut) #verdict)
    }
}
