//! Writes the loop. It holds no decisions: it reports each outcome to the runtime, and is told to return or to wait.

mod attempt;
mod class;
mod filter;
mod function;
mod recover;
mod settings;

pub(crate) use class::class;
pub(crate) use function::function;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
pub(crate) use recover::unchanged;
use syn::Expr;

use crate::operation::{ErrorType, Operation};
use crate::options::{Need, Options};
use crate::tokens::{at, ends, replace_self};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Chaos {
    Off,
    On,
}

/// `quote!` with hygiene: our locals cannot meet the user's.
macro_rules! code {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}
use code;

struct Expansion<'a> {
    options: &'a Options,
    operation: &'a Operation,
    chaos: Chaos,
    /// The path of the runtime's hidden module.
    private: TokenStream,
    /// The type of an attempt's result.
    output: TokenStream,
}

fn private_path(runtime: Option<&syn::Path>, span: Span) -> TokenStream {
    match runtime {
        Some(path) => quote_spanned!(span=> #path::__private),
        None => quote_spanned!(span=> ::retry_runtime::__private),
    }
}

impl<'a> Expansion<'a> {
    fn new(options: &'a Options, operation: &'a Operation, chaos: Chaos) -> Self {
        let (private, ty) = (private_path(options.runtime.as_ref(), Span::mixed_site()), &operation.output.ty);
        let output =
            if operation.output.is_future_alias { code!(<#ty as #private::Future>::Output) } else { code!(#ty) };
        Self { options, operation, chaos, private, output }
    }

    /// The statements that make the whole call, and end in its result. They come after [`Self::values`].
    fn call(&self) -> TokenStream {
        let is_simple = !self.operation.is_async
            && self.chaos == Chaos::Off
            && !self.options.needs(Need::Options)
            && !self.options.needs(Need::InlineLoop);
        if is_simple { self.loop_in_runtime() } else { self.inline_loop() }
    }

    /// `call_blocking(&__RETRY_SITE, || -> R { BODY }, |__call, __error| FAILED)`, which is faster than the loop in
    /// place. Its closure holds the arguments throughout.
    fn loop_in_runtime(&self) -> TokenStream {
        let (site, attempt, failed) = (self.site(), self.closure(&TokenStream::new()), self.failed());
        let span = ends(&self.operation.output.ty).0;
        let private = self.private_at(span);
        quote_spanned!(span=> #site #private::call_blocking(&__RETRY_SITE, #attempt, |__call, __error| #failed.is_some()))
    }

    /// ```text
    /// static __RETRY_SITE: Site = …;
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
    fn inline_loop(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let (site, owned, start) = (self.site(), self.take_cloned_arguments(), self.start());
        let notes = options.attempt.as_ref().map(|_| code!(let __notes = #private::AttemptNotes::new();));
        let read_notes = options.attempt.as_ref().map(|_| code!(__call.read_notes(&__notes);));
        let bind_attempt =
            options.attempt.as_ref().map(|name| code!(let #name = __call.attempt(&__options, &__notes);));
        let (admission, attempt, report) = (self.admission(), self.attempt(), self.report());
        let timed_out = options.timeout.as_ref().map(|_| code!(let __timed_out = __running.timed_out();));
        let wait = if self.operation.is_async { code!(__call.wait().await) } else { code!(__call.wait_blocking()) };
        let attempts =
            code!(loop { { #admission #bind_attempt let __result = #attempt; #timed_out #read_notes #report } #wait; });
        let attempts = self.with_fallback(attempts);
        code!(#site #owned #notes #start let mut __call = #private::Call::new(); __call.begin(&__RETRY_SITE); #attempts)
    }

    /// `Some(value)` in a call that has options, else `None`.
    fn if_options(&self, value: TokenStream) -> TokenStream {
        let private = &self.private;
        if self.options.needs(Need::Options) { code!(#private::Some(#value)) } else { code!(#private::None) }
    }

    fn admission(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let running =
            options.needs(Need::Options).then(|| code!(let mut __running = #private::RunningAttempt::new(&__options);));
        let admit = options.needs(Need::Admission).then(|| {
            let admit = code!(__call.admit(&__RETRY_SITE, &mut __running));
            if !options.has("breaker") {
                return code!(let _ = #admit;);
            }
            let refused = self.finish(self.convert("breaker", options.hook("open_error")), code!(true));
            code!(if let #private::Some(__cause) = #admit { #refused })
        });
        code!(#running #admit)
    }

    /// Leaves the loop. Only `fallback` asks whether the call gave up.
    fn finish(&self, result: TokenStream, gave_up: TokenStream) -> TokenStream {
        if self.options.has("fallback") { code!(break (#result, #gave_up);) } else { code!(break #result;) }
    }

    fn report(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let (running, done) = (self.if_options(code!(&mut __running)), self.finish(code!(__result), code!(false)));
        let succeed = code!({ __call.succeeded(#running); #done });
        let values = match options.hook("until").map(|until| self.hook(until, 1)) {
            None => code!(#private::Ok(_) => #succeed),
            Some(until) => code! {
                #private::Ok(__value) if #private::until(__value, #until) => #succeed
                #private::Ok(_) => if __call.unsatisfied(&__RETRY_SITE, #running) { #done }
            },
        };
        let (failed, give_up) = (self.failed(), self.finish(code!(__result), code!(__gave_up)));
        let on_retry = options.hook("on_retry").map(|hook| {
            let hook = self.hook(hook, 2);
            code!(#private::on_retry(__error, &__call.info(), #hook);)
        });
        // If the return type is no `Result`, the call and its argument both cover it, which makes one error of two.
        let (first, last) = ends(&self.operation.output.ty);
        let (split, borrow) = (self.private_at(first), quote_spanned!(first=> &));
        let split = quote_spanned!(last=> #split::split(#borrow __result));
        code! {
            match #split {
                #values
                #private::Err(__error) => {
                    if let #private::Some(__gave_up) = #failed { #give_up }
                    #on_retry
                }
            }
        }
    }

    /// Reports `__error`, and gives `Some` if the call is over.
    fn failed(&self) -> TokenStream {
        let (private, filter, running) = (&self.private, self.filter(), self.if_options(code!(&mut __running)));
        let see = match self.operation.output.error {
            ErrorType::Borrowing => code!(see_borrowing),
            ErrorType::Static => code!(see_static),
            ErrorType::Owned | ErrorType::Generic => code!(see),
        };
        let hidden = filter::hidden(private, self.operation.output.error);
        code!(__call.failed(&__RETRY_SITE, #running, #private::#see(__error).report(#hidden), #filter))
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
        code! {
            let __error = match #private::fallback_due::<#output>(#attempts) {
                #private::Ok(__result) => return __result,
                #private::Err(__error) => __error,
            };
            #value
        }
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
        let arguments =
            if arity == 1 { quote_spanned!(span=> __first) } else { quote_spanned!(span=> __first, __second) };
        quote_spanned!(span=> |#arguments| (#tokens)(#arguments))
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

    fn private_at(&self, span: Span) -> TokenStream {
        let relocate = |mut token: TokenTree| {
            token.set_span(token.span().located_at(span));
            token
        };
        self.private.clone().into_iter().map(relocate).collect()
    }
}
