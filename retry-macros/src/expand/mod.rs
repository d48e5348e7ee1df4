//! Writes the loop. It holds no decisions: it reports each outcome to the runtime, and is told to return or to wait.

mod admission;
mod attempt;
mod class;
mod closure;
mod filter;
mod function;
mod hedge;
mod recover;
mod report;
mod restore;
mod settings;
mod used_up;
mod wait;

pub(crate) use class::class;
pub(crate) use closure::closure;
pub(crate) use function::function;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
pub(crate) use recover::unchanged;
use syn::Expr;

use crate::Build;
use crate::operation::Operation;
use crate::options::{Need, Options};
use crate::tokens::{at, ends, replace_self};
use crate::used_up::Undeclared;

/// `quote!` with hygiene: our locals cannot meet the user's.
macro_rules! code {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}
use code;

struct Expansion<'a> {
    options: &'a Options,
    operation: &'a Operation,
    undeclared: &'a Undeclared,
    build: Build,
    private: Private,
    /// The type of an attempt's result.
    output: TokenStream,
    /// The first and the last token of the return type, where its faults are reported.
    output_ends: (Span, Span),
}

/// The path of the runtime's hidden module. It is pasted often, and each paste of a stream would call into the compiler.
struct Private(Vec<TokenTree>);

impl Private {
    fn new(runtime: Option<&syn::Path>) -> Self {
        let path = runtime.map_or_else(|| code!(::retry_runtime::__private), |path| code!(#path::__private));
        Self(path.into_iter().collect())
    }
}

impl ToTokens for Private {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.clone());
    }
}

impl<'a> Expansion<'a> {
    fn new(options: &'a Options, operation: &'a Operation, undeclared: &'a Undeclared, build: Build) -> Self {
        let (private, ty) = (Private::new(options.runtime.as_ref()), operation.output.ty.to_token_stream());
        let output_ends = ends(&ty);
        let output = if operation.output.is_future_alias { code!(<#ty as #private::Future>::Output) } else { ty };
        Self { options, operation, undeclared, build, private, output, output_ends }
    }

    /// The statements that make the whole call, and end in its result. They come after [`Self::values`].
    fn call(&self) -> TokenStream {
        let can_store_body = !self.operation.is_async && self.has_only_a_body() && self.undeclared.probes.is_empty();
        if can_store_body && !self.options.needs(Need::Options) {
            self.loop_in_runtime()
        } else if can_store_body && self.options.has_only_named_guards() {
            self.loop_after_first_attempt()
        } else {
            let (site, attempts) = (self.site(), self.inline_loop(&self.one_attempt()));
            code!(#site #attempts)
        }
    }

    /// Whether no code of the user's runs between the attempts.
    fn has_only_a_body(&self) -> bool {
        self.build != Build::Chaos && !self.options.needs(Need::InlineLoop)
    }

    /// Whether one future makes both the wait and the attempt after it. A second `await` takes a tenth longer to compile.
    fn has_one_await(&self) -> bool {
        self.operation.is_async && self.has_only_a_body() && !self.options.needs(Need::Options)
    }

    /// `call_blocking(&__RETRY_SITE, || -> R { BODY }, |__call, __error| FAILED)`, which is faster than the loop in
    /// place. Its closure holds the arguments throughout.
    fn loop_in_runtime(&self) -> TokenStream {
        let (site, attempt, failed) = (self.site(), self.closure(&TokenStream::new()), self.failed());
        let (span, known) = (self.output_ends.0, self.known_error());
        let private = self.private_at(span);
        quote_spanned!(span=> #site #private::call_blocking(&__RETRY_SITE, #attempt, |__call, __error| { #known #failed }))
    }

    /// `call_guarded(GUARDS, || -> R { BODY }, |__first, __attempt| LOOP)`, so that a success sets up no call.
    fn loop_after_first_attempt(&self) -> TokenStream {
        let Self { private, options, output, .. } = self;
        let (site, attempt, admit) = (self.site(), self.closure(&TokenStream::new()), self.admit());
        let guard = |key| match (options.has(key), settings::named_guard(key)) {
            (true, guard) => code!(#private::Some(&#guard)),
            (false, _) => code!(#private::None),
        };
        let (breaker, budget) = (guard("breaker"), guard("budget"));
        let attempts = self.inline_loop(&code! {
            let mut __running = #private::RunningAttempt::new(&__options);
            let __result: #output = match __first.take() {
                #private::Some((__result, __pass)) => { __running.resume(__pass); __result }
                #private::None => { #admit __running.framed(&mut __attempt) }
            };
        });
        let (span, guards) = (self.output_ends.0, code!(#private::NamedGuards(#breaker, #budget)));
        let (private, go_on) = (self.private_at(span), code!(|mut __first, mut __attempt| { #attempts }));
        quote_spanned!(span=> #site #private::call_guarded(#guards, #attempt, #go_on))
    }

    /// ```text
    /// let mut __call = Call::new();
    /// __call.begin(&__RETRY_SITE);
    /// loop {
    ///     {
    ///         ASK THE GUARDS, AND `break` IF ONE REFUSES
    ///         let __result = ATTEMPT;
    ///         REPORT IT, AND `break __result` IF THE CALL IS OVER
    ///     }
    ///     __call.wait().await;
    /// }
    /// ```
    ///
    /// The inner block drops a failed result before the wait, which also keeps the future `Send`.
    fn inline_loop(&self, one_attempt: &TokenStream) -> TokenStream {
        let Self { private, options, .. } = self;
        let (owned, start, report) = (self.take_cloned_arguments(), self.start(), self.report());
        let notes = options.attempt.as_ref().map(|_| code!(let __notes = #private::AttemptNotes::new();));
        let seed = options.seed.as_ref().map(|_| code!(let __seed = { __seed }.0;));
        let (checks, snapshots) = (self.check_probes(), self.take_snapshots());
        let attempts = self.repeat(&code!(#one_attempt #checks #report));
        let attempts = if snapshots.is_empty() { attempts } else { code!({ #snapshots #attempts }) };
        let (attempts, site) = (self.with_fallback(attempts), self.site_reference());
        code!(#owned #notes #seed #start let mut __call = #private::Call::new(); __call.begin(#site); #attempts)
    }

    /// Asks the guards, and binds `__result`.
    fn one_attempt(&self) -> TokenStream {
        let admission = self.admission();
        if self.options.has("hedge") {
            let race = self.race();
            return code!(#admission #race);
        }
        let bind = self.options.attempt.as_ref().map(|name| code!(let #name = __call.attempt(&__options, &__notes);));
        let (attempt, after_attempt) = (self.attempt(), self.after_attempt());
        let restore = self.options.has("restore").then(|| {
            let (judged, put_back) = (self.judged(), self.put_back());
            code!(let (__judged, __undo) = __call.needs_undoing(#judged); #put_back)
        });
        code!(#admission #bind let __result = #attempt; #after_attempt #restore)
    }

    /// `Some(value)` in a call that has options, else `None`.
    fn if_options(&self, value: TokenStream) -> TokenStream {
        let private = &self.private;
        if self.options.needs(Need::Options) { code!(#private::Some(#value)) } else { code!(#private::None) }
    }

    /// Leaves the loop. Only `fallback` asks whether the call gave up.
    fn finish(&self, result: TokenStream, gave_up: TokenStream) -> TokenStream {
        let label = self.loop_label();
        if self.options.has("fallback") {
            code!(break #label (#result, #gave_up);)
        } else {
            code!(break #label #result;)
        }
    }

    fn after_attempt(&self) -> TokenStream {
        let timed_out = self.options.timeout.as_ref().map(|_| code!(let __timed_out = __running.timed_out();));
        let read_notes = self.options.attempt.as_ref().map(|_| code!(__call.read_notes(&__notes);));
        code!(#timed_out #read_notes)
    }

    fn with_fallback(&self, attempts: TokenStream) -> TokenStream {
        let Self { private, output, .. } = self;
        let Some(fallback) = self.options.hook("fallback") else { return attempts };
        let value = match fallback {
            // Written out as a block, since a future from an async closure is hard to prove `Send`.
            Expr::Closure(closure) if closure.asyncness.is_some() || matches!(*closure.body, Expr::Async(_)) => {
                let statements = match (&closure.asyncness, &*closure.body) {
                    (None, Expr::Async(block)) => self.user(&block.block),
                    (_, body) => self.user(body),
                };
                let (parameter, typed) = (self.user(&closure.inputs.first()), self.typed_return(None));
                code!(async { #typed let #parameter = __error; match () { () => #statements } }.await)
            }
            _ => {
                let fallback = self.hook(fallback, 1);
                code!(#private::fallback::<#output, _>(__error, #fallback))
            }
        };
        code!('__fallback: {
            let __error = match #private::fallback_due::<#output>(#attempts) {
                #private::Ok(__result) => break '__fallback __result,
                #private::Err(__error) => __error,
            };
            #value
        })
    }

    /// Makes a failed result from `__cause`: by the user's closure, or by the runtime's `from_<key>`, with any error
    /// shown at that key.
    fn convert(&self, key: &str, hook: Option<&Expr>) -> TokenStream {
        // rustc finds a missing conversion twice, and merges the two errors only if their spans are the same.
        let span = self.options.written(key).map_or_else(Span::mixed_site, |(key, _)| at(key.span()));
        let (private, output, by_from) =
            (self.private_at(span), &self.output, syn::Ident::new(&format!("from_{key}"), span));
        let make = hook.map_or_else(|| quote_spanned!(span=> #private::#by_from), |hook| self.hook(hook, 1));
        quote_spanned!(span=> #private::fail_with::<#output, _>(__cause, #make))
    }

    /// A closure as it is. Anything else is called from a closure, so that its arguments can coerce.
    fn hook(&self, hook: &Expr, arity: usize) -> TokenStream {
        let tokens = self.user(hook);
        if matches!(hook, Expr::Closure(_)) {
            return tokens;
        }
        let span = ends(hook).0;
        let arguments = &[syn::Ident::new("__first", span), syn::Ident::new("__second", span)][..arity];
        quote_spanned!(span=> |#(#arguments),*| (#tokens)(#(#arguments),*))
    }

    /// The user's tokens for use inside the loop, where `#[async_trait]` has renamed `self`.
    fn user(&self, tokens: &impl ToTokens) -> TokenStream {
        match self.operation.bindings.first() {
            Some(receiver) if receiver.is_receiver && receiver.name != "self" => {
                replace_self(tokens.to_token_stream(), &receiver.name)
            }
            _ => tokens.to_token_stream(),
        }
    }

    fn private_at(&self, span: Span) -> Private {
        let mut path = self.private.0.clone();
        for token in &mut path {
            token.set_span(token.span().located_at(span));
        }
        Private(path)
    }
}
