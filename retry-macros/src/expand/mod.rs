//! Writes the loop. It holds no decisions: it reports each outcome to the runtime, and is told to return or to wait.

mod attempt;
mod filter;
mod recover;
mod settings;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
pub(crate) use recover::unchanged;
use syn::Expr;

use crate::doc_sentence;
use crate::function::{ErrorType, Function};
use crate::options::{Alternative, Options};
use crate::tokens::{at, ends, regroup, replace_self};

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
    function: &'a Function,
    chaos: Chaos,
    /// The path of the runtime's hidden module.
    private: TokenStream,
    /// The type of an attempt's result.
    output: TokenStream,
}

pub(crate) fn function(options: &Options, function: &Function, chaos: Chaos) -> TokenStream {
    let private = private_path(options.runtime.as_ref(), Span::mixed_site());
    let ty = &function.output.ty;
    let output = if function.output.is_future_alias { code!(<#ty as #private::Future>::Output) } else { code!(#ty) };
    let expansion = Expansion { options, function, chaos, private, output };

    let Function { attributes, header, body, .. } = function;
    let docs = (function.has_docs && options.has_literal_policy()).then(|| {
        let sentence = format!(" {}", doc_sentence::describe(&options.literals));
        code!(#[doc = ""] #[doc = #sentence])
    });
    let (inner_attributes, setup) = (&body.inner_attributes, expansion.setup());
    let contents = body.with_attempt_replaced(expansion.simple_blocking_call().unwrap_or_else(|| expansion.call()));
    let block = regroup(&body.outermost, code!(#inner_attributes #setup #contents));
    code!(#attributes #docs #header #block)
}

fn private_path(runtime: Option<&syn::Path>, span: Span) -> TokenStream {
    match runtime {
        Some(path) => quote_spanned!(span=> #path::__private),
        None => quote_spanned!(span=> ::retry_runtime::__private),
    }
}

impl Expansion<'_> {
    /// ```text
    /// static __RETRY_SITE: Site = …;
    /// let mut __call = Call::new(EXTRAS);
    /// __call.begin(&__RETRY_SITE);
    /// loop {
    ///     {
    ///         let __result = ATTEMPT;
    ///         REPORT IT, AND `break __result` IF THE CALL IS OVER
    ///     }
    ///     __call.wait().await;
    /// }
    /// ```
    ///
    /// The inner block drops a failed result before the wait, which also keeps the future `Send`.
    fn call(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let (site, owned) = (self.site(), self.take_cloned_arguments());
        let extras = self.extras().unwrap_or_else(|| code!(()));
        let key = options.attempt.as_ref().map(|_| code!(let __key = #private::OnceLock::new();));
        let bind_attempt = options.attempt.as_ref().map(|name| code!(let #name = __call.attempt(&__key);));
        let refusal = options.breaker.as_ref().map(|_| {
            let refused = self.convert("breaker", options.open_error.as_ref());
            code!(if let #private::Some(__cause) = __call.refusal(&__RETRY_SITE) { break #refused; })
        });
        let (attempt, report) = (self.attempt(), self.report());
        let wait = if self.function.body.is_async { code!(__call.wait().await) } else { code!(__call.wait_blocking()) };
        let attempts = code!(loop { { #refusal #bind_attempt let __result = #attempt; #report } #wait; });
        let attempts = self.with_fallback(attempts);
        code!(#site #owned #key let mut __call = #private::Call::new(#extras); __call.begin(&__RETRY_SITE); #attempts)
    }

    fn report(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let succeed = code!({
            __call.succeeded(&__RETRY_SITE);
            break __result;
        });
        let values = match options.until.as_ref().map(|until| self.hook(until, 1)) {
            None => code!(#private::Ok(_) => #succeed),
            Some(until) => code! {
                #private::Ok(__value) if #private::until(__value, #until) => #succeed
                #private::Ok(_) => if __call.unsatisfied(&__RETRY_SITE) { break __result; }
            },
        };
        let failed = self.failed();
        let on_retry = options.on_retry.as_ref().map(|hook| {
            let hook = self.hook(hook, 2);
            code!(#private::on_retry(__error, &__call.info(), #hook);)
        });
        // If the return type is no `Result`, the call and its argument both cover it, which makes one error of two.
        let (first, last) = ends(&self.function.output.ty);
        let (split, borrow) = (self.private_at(first), quote_spanned!(first=> &));
        let split = quote_spanned!(last=> #split::split(#borrow __result));
        code! {
            match #split {
                #values
                #private::Err(__error) => {
                    if #failed { break __result; }
                    #on_retry
                }
            }
        }
    }

    /// Reports `__error`, and tells whether the call is over.
    fn failed(&self) -> TokenStream {
        let (private, filter) = (&self.private, self.filter());
        let see = if self.function.output.error == ErrorType::Borrowing { code!(see_borrowing) } else { code!(see) };
        code!(__call.failed(&__RETRY_SITE, #private::#see(__error).report(), #filter))
    }

    /// `call_blocking(&__RETRY_SITE, || -> R { BODY }, |__call, __error| FAILED)`, which is faster than the loop in
    /// place. It only serves if nothing but the body can touch the arguments, since its closure holds them throughout.
    fn simple_blocking_call(&self) -> Option<TokenStream> {
        const TOUCH_ARGUMENTS: [&str; 7] = ["when", "until", "on_retry", "fallback", "chaos_error", "attempt", "clone"];
        let Self { options, function, .. } = self;
        let has_guard = |alternative: &Alternative| matches!(alternative, Alternative::Pattern { guard: Some(_), .. });
        let is_simple = !function.body.is_async
            && self.chaos == Chaos::Off
            && self.extras().is_none()
            && !TOUCH_ARGUMENTS.iter().any(|key| options.has(key))
            && !options.on.iter().chain(&options.except).any(has_guard);
        is_simple.then(|| {
            let (site, attempt, failed) = (self.site(), self.closure(&TokenStream::new()), self.failed());
            let span = ends(&function.output.ty).0;
            let private = self.private_at(span);
            quote_spanned!(span=> #site #private::call_blocking(&__RETRY_SITE, #attempt, |__call, __error| #failed))
        })
    }

    fn with_fallback(&self, attempts: TokenStream) -> TokenStream {
        let Self { private, output, .. } = self;
        let Some(fallback) = &self.options.fallback else { return attempts };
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
            let __error = match #private::fallback_due::<#output>(#attempts, __call.gave_up()) {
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
        match self.function.bindings.first() {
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
