//! The loop as a whole, and what all its parts share.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::Expr;

use crate::build::Build;
use crate::operation::Operation;
use crate::options::{Alternative, Options};
use crate::steps::SteppedBody;
use crate::tokens::{at, ends};
use crate::used_up::Undeclared;

/// `quote!` with hygiene: our locals cannot meet the user's.
macro_rules! code {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}
pub(super) use code;

/// An identifier that the user's code cannot name.
pub(super) fn word(text: &str) -> syn::Ident {
    syn::Ident::new(text, Span::mixed_site())
}

/// The ways to convert an error as the runtime tries them, `(A, (B, ()))`, and the literals that
/// leave the choice open, `(0, (0, ()))`.
pub(super) fn in_turn(
    ways: impl Iterator<Item = TokenStream>,
    span: Span,
) -> (TokenStream, TokenStream) {
    Vec::from_iter(ways)
        .iter()
        .rfold((code!(()), code!(())), |(later, choices), way| {
            (code!((#way, #later)), quote_spanned!(span=> (0, #choices)))
        })
}

pub(super) struct Expansion<'a> {
    pub(super) options: &'a Options,
    pub(super) operation: &'a Operation,
    pub(super) undeclared: &'a Undeclared,
    pub(super) build: Build,
    pub(super) runtime: Tokens,
    pub(super) private: Tokens,
    /// The type of an attempt's result, and of the body's. They differ for a stream.
    pub(super) output: TokenStream,
    pub(super) body_output: TokenStream,
    /// The first and the last token of the return type, where its faults are reported.
    pub(super) output_ends: (Span, Span),
    /// What takes the place of the written body, under the feature `chaos`.
    pub(super) stepped: Option<SteppedBody>,
}

/// A path that is pasted often. Each paste of a stream would call into the compiler.
pub(super) struct Tokens(Vec<TokenTree>);

impl Tokens {
    pub(super) fn runtime(written: Option<&syn::Path>) -> Self {
        Self(
            written
                .map_or_else(|| code!(::retry_runtime), ToTokens::to_token_stream)
                .into_iter()
                .collect(),
        )
    }
}

impl ToTokens for Tokens {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.clone());
    }
}

impl<'a> Expansion<'a> {
    pub(super) fn new(
        options: &'a Options,
        operation: &'a Operation,
        undeclared: &'a Undeclared,
        build: Build,
    ) -> Self {
        let runtime = Tokens::runtime(options.runtime.as_ref());
        let private = Tokens(code!(#runtime::private).into_iter().collect());
        let ty = operation.output.ty.to_token_stream();
        let output_ends = ends(&ty);
        let output = if operation.output.is_future_alias {
            code!(<#ty as ::core::future::Future>::Output)
        } else {
            ty
        };
        let body_output = output.clone();
        let output = if operation.cursor.is_some() {
            code!(_)
        } else {
            output
        };
        let mut expansion = Self {
            options,
            operation,
            undeclared,
            build,
            runtime,
            private,
            output,
            body_output,
            output_ends,
            stepped: None,
        };
        expansion.stepped = expansion.stepped_body();
        expansion
    }

    /// The statements that make the whole call, and end in its result. They come after
    /// [`Self::values`].
    ///
    /// ```text
    /// let mut __call = Call::new(&__RETRY_SITE, GUARDS);
    /// loop {
    ///     READY: `continue` AFTER A WAIT, OR `break` WITH A REFUSAL
    ///     let __result = RUN;
    ///     let __judgement = WHAT THE FILTERS AND HOOKS MAKE OF IT;
    ///     SETTLE: `break __result` IF THE CALL IS OVER
    /// }
    /// ```
    ///
    /// A failed result is dropped before the wait, which also keeps the future `Send`.
    pub(super) fn call(&self) -> TokenStream {
        let (site, owned, start) = (self.site(), self.take_cloned_arguments(), self.start());
        let (snapshots, loans, put_back) =
            (self.take_snapshots(), self.borrow_loans(), self.put_back());
        let (for_shutdown, ready, checks, settle) = (
            self.for_shutdown(),
            self.ready(),
            self.check_probes(),
            self.settle(),
        );
        let run = if self.options.has("hedge") {
            self.race()
        } else {
            self.run()
        };
        let attempts = code!(loop { #loans #ready #run #checks #put_back #settle });
        let attempts = if snapshots.is_empty() {
            attempts
        } else {
            code!({ #snapshots #attempts })
        };
        let attempts = self.recover(
            "fallback",
            attempts,
            &code!(gave_up),
            |value| code!(let __value = #value; __call.state().fell_back(__value)),
        );
        let resolve = |found| code!(let __found = #found; __call.resolved(__found));
        let attempts = match self.asks_on_doubt_in_loop() {
            true => attempts,
            false => self.recover("on_doubt", attempts, &code!(is_in_doubt), resolve),
        };
        let attempts = self.map_error(attempts);
        let receiver = self.bind_receiver();
        code!(#site #receiver #owned #start #for_shutdown #attempts)
    }

    pub(super) fn map_error(&self, attempts: TokenStream) -> TokenStream {
        let Self {
            private, output, ..
        } = self;
        let Some(map) = self.options.hook("map_err").map(|hook| self.hook(hook, 2)) else {
            return attempts;
        };
        code! {
            let __beginning = __call.state().beginning();
            #private::map_err::<#output>(#attempts, || __call.state().ending(__beginning), #map)
        }
    }

    /// A worker asks after each attempt, since it goes on after an `Ok`.
    pub(super) fn asks_on_doubt_in_loop(&self) -> bool {
        self.options.is_worker == Some(true) && self.options.has("on_doubt")
    }

    /// Hands the call's error to the hook of this key, if the call says that it `is_due`.
    pub(super) fn recover(
        &self,
        key: &str,
        attempts: TokenStream,
        is_due: &TokenStream,
        then: fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let Self {
            private, output, ..
        } = self;
        let Some(fallback) = self.options.hook(key) else {
            return attempts;
        };
        let value = match fallback {
            // Written out as a block, since a future from an async closure is hard to prove `Send`.
            Expr::Closure(closure)
                if closure.asyncness.is_some() || matches!(*closure.body, Expr::Async(_)) =>
            {
                let statements = match (&closure.asyncness, &*closure.body) {
                    (None, Expr::Async(block)) => self.user(&block.block),
                    (_, body) => self.user(body),
                };
                let (parameter, typed) =
                    (self.user(&closure.inputs.first()), self.typed_return(None));
                code!(#private::async_fallback(async { #typed let #parameter = __error; match () { () => #statements } }).await)
            }
            _ => {
                let fallback = self.hook(fallback, 1);
                code!(#private::fallback::<#output, _>(__error, #fallback))
            }
        };
        let (label, value) = (
            syn::Lifetime::new(&format!("'__{key}"), Span::mixed_site()),
            then(value),
        );
        code!(#label: {
            let __error = match #private::fallback_due::<#output>(#attempts, __call.state().#is_due()) {
                #private::Ok(__result) => break #label __result,
                #private::Err(__error) => __error,
            };
            #value
        })
    }

    /// Makes a failed result from `__cause`: by the user's closure, or by the runtime's
    /// `from_<key>`, with any error shown at that key.
    pub(super) fn convert(&self, key: &str, hook: Option<&Expr>) -> TokenStream {
        // rustc finds a missing conversion twice, and merges the two errors only if their spans are
        // the same.
        let span = self
            .options
            .written(key)
            .map_or_else(Span::mixed_site, |(key, _)| at(key.span()));
        let (private, output, by_from) = (
            self.private_at(span),
            &self.output,
            syn::Ident::new(&format!("from_{key}"), span),
        );
        let classes = self.options.on.iter().filter_map(|each| match each {
            Alternative::Type(class) => Some(code!(#private::ByClass<#class>)),
            _ => None,
        });
        let ways = [code!(#private::ByFrom)]
            .into_iter()
            .chain(classes)
            .chain([code!(#private::ByIoError)]);
        let (ways, choices) = in_turn(ways, span);
        let by_from = || quote_spanned!(span=> #private::#by_from::<#ways, _, _>(#choices));
        let make = hook.map_or_else(by_from, |hook| self.hook(hook, 1));
        quote_spanned!(span=> #private::fail_with::<#output, _>(__cause, #make))
    }

    /// A closure as it is. Anything else is called from a closure, so that its arguments can
    /// coerce.
    pub(super) fn hook(&self, hook: &Expr, arity: usize) -> TokenStream {
        let tokens = self.user(hook);
        if matches!(hook, Expr::Closure(_)) {
            return tokens;
        }
        let span = ends(hook).0;
        let arguments = &[
            syn::Ident::new("__first", span),
            syn::Ident::new("__second", span),
        ][..arity];
        quote_spanned!(span=> |#(#arguments),*| (#tokens)(#(#arguments),*))
    }

    pub(super) fn user(&self, tokens: &impl ToTokens) -> TokenStream {
        self.operation.as_in_body(tokens)
    }

    pub(super) fn private_at(&self, span: Span) -> Tokens {
        let mut path = self.private.0.clone();
        for token in &mut path {
            token.set_span(token.span().located_at(span));
        }
        Tokens(path)
    }
}
