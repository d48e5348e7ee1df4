//! `on`, `except` and `when`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::Expr;

use super::{Expansion, code};
use crate::build::Build;
use crate::operation::ErrorType;
use crate::options::Alternative;
use crate::tokens::ends;

impl Expansion<'_> {
    /// `on = A | B, when = f` becomes `__failure.on(&[&TEST_A, &TEST_B]); __failure.when(__error,
    /// f);`.
    pub(super) fn filter(&self, call: &TokenStream) -> Option<TokenStream> {
        let Self {
            private, options, ..
        } = self;
        let mut filter = TokenStream::new();
        for (method, alternatives) in [(code!(on), &options.on), (code!(except), &options.except)] {
            if !alternatives.is_empty() {
                let cut = if options.timeout.is_some() {
                    code!(#call.timed_out())
                } else {
                    code!(())
                };
                let (error, context) = (self.operation.output.error, code!(#cut, #call.site()));
                let tests = alternatives
                    .iter()
                    .map(|each| test(private, each, error, &context, &|guard| self.user(guard)));
                filter.extend(code!(__failure.#method(&[#(&#tests),*]);));
            }
        }
        if let Some(when) = options.hook("when") {
            let hook = self.hook(when, 1);
            let asked = quote_spanned!(ends(when).0=> .when(__error, #hook));
            filter.extend(code!(__failure #asked;));
        }
        (!filter.is_empty()).then(|| code!(let __failure = __judgement.failure(); #filter))
    }

    /// The guard by which the commits and the calls inside ask the classes in `on` about an error.
    pub(super) fn classes(&self) -> Option<TokenStream> {
        let private = &self.private;
        let classes = Vec::from_iter(self.options.on.iter().filter_map(|each| match each {
            Alternative::Type(class) => Some(code!(#private::in_on::<#class>().as_class())),
            _ => None,
        }));
        let list = classes
            .into_iter()
            .rev()
            .reduce(|rest, class| code!((#class, #rest)))?;
        (self.build != Build::WithoutStd).then(|| code!(#private::Classes::new(#list)))
    }
}

/// The way to the chain that `__error` hides.
pub(super) fn hidden(private: &dyn ToTokens, error: ErrorType) -> TokenStream {
    let ladder = if error == ErrorType::Borrowing {
        code!(hidden_borrowing)
    } else {
        code!(hidden)
    };
    code!(#private::#ladder(__error).#ladder())
}

/// The ways to the chain that `__error` shows, and to the one that it hides.
fn ways(private: &dyn ToTokens, error: ErrorType) -> TokenStream {
    let shown = if error == ErrorType::Borrowing {
        code!(shown_borrowing)
    } else {
        code!(shown)
    };
    let hidden = hidden(private, error);
    code!((#private::#shown(__error).#shown(), #hidden))
}

/// Tests `__error` against one alternative. The `context` gives the timeout that may have cut the
/// attempt off, and the function's site.
pub(super) fn test(
    private: &dyn ToTokens,
    alternative: &Alternative,
    error: ErrorType,
    context: &TokenStream,
    user: &dyn Fn(&Expr) -> TokenStream,
) -> TokenStream {
    // The pattern goes in a closure first, which lets inference name the type that it matches.
    let by_pattern = |arm: TokenStream| code!(#private::pattern(|__link| match __link { #arm => true, _ => false }));
    let (span, named) = match alternative {
        Alternative::Type(path) => (ends(path).1, code!(#private::name::<#path>())),
        Alternative::Variant(path) => (ends(path).1, by_pattern(code!(#path { .. }))),
        Alternative::Pattern {
            pattern,
            guard,
            constants,
        } => {
            let guard = guard.as_ref().map(user).map(|guard| code!(if #guard));
            let test = by_pattern(code!(#pattern #guard));
            (ends(pattern).0, code!(({ #(let _ = &#constants;)* #test })))
        }
    };
    let life = if error == ErrorType::Owned {
        code!(Owned)
    } else {
        code!(MayBorrow)
    };
    let (ways, verdict) = (ways(private, error), quote_spanned!(span=> .verdict()));
    code!(#named.against(__error, #ways, #private::#life, #context) #verdict)
}
