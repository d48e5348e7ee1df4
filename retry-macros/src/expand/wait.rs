//! The loop around an attempt, with its wait, and `shutdown`.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;

use super::{Expansion, code};
use crate::tokens::{at, ends};

impl Expansion<'_> {
    /// `loop { { TRY } WAIT; }`, or with `shutdown`, `loop { let __last = { TRY; ERROR }; if WAIT { break __last } }`.
    pub(super) fn repeat(&self, try_once: &TokenStream) -> TokenStream {
        let Self { private, options, output, .. } = self;
        let (is_async, held) = (self.operation.is_async, self.held(&code!(__result)));
        if self.has_one_await() {
            return code!(loop { #try_once });
        }
        let label = self.loop_label().map(|label| code!(#label:));
        let try_label = options.has("breaker").then(|| code!('__try:));
        let (try_once, loans) = (code!(#try_label { #try_once #held }), self.borrow_loans());
        let Some(signal) = self.signal() else {
            let wait = match (is_async, self.sleep()) {
                (true, None) => code!(__call.wait().await),
                (false, None) => code!(__call.wait_blocking()),
                (true, Some((sleep, span))) => quote_spanned!(span=> __call.wait_by(#sleep).await),
                (false, Some((sleep, span))) => quote_spanned!(span=> __call.wait_blocking_by(#sleep)),
            };
            return code!(#label loop { #loans #try_once #wait; });
        };
        let (site, call_options) = (self.site_reference(), self.if_options(code!(&__options)));
        let wait = match (is_async, self.sleep()) {
            (true, None) => code!(__call.wait_unless(#call_options, #signal).await),
            (true, Some((sleep, span))) => {
                let leg = quote_spanned!(span=> __call.wait_by_unless(#call_options, #signal, #sleep).await);
                code!(loop { if let #private::Some(__is_set) = #leg { break __is_set; } })
            }
            (false, _) => code!(__call.wait_blocking_unless(#call_options, #signal)),
        };
        let import = code!(#[allow(unused_imports)] use #private::FutureSignal as _;);
        let Some(result) = self.shutdown_result() else {
            let stop = self.finish(code!(#private::from_error::<#output>(__error)), code!(false));
            return code!(#label loop { #loans #import let __last = #try_once; if #wait { if let #private::Some(__error) = __last { #stop } } });
        };
        let stop = self.finish(result, code!(false));
        let before = options.has("shutdown_error").then(|| code!(__call.starts_after(#site, #call_options, #signal)));
        let before = before.unwrap_or_else(|| code!(false));
        code!({
            #import
            let mut __is_shut_down = #before;
            #label loop { #loans if __is_shut_down { #stop } #try_once __is_shut_down = #wait; }
        })
    }

    /// With the span at which a wrong result is reported.
    fn sleep(&self) -> Option<(TokenStream, Span)> {
        self.options.hook("sleep").map(|sleep| (self.hook(sleep, 1), at(ends(sleep).0)))
    }

    /// A `break` inside a labelled block needs a label of its own.
    pub(super) fn loop_label(&self) -> Option<TokenStream> {
        self.options.has("breaker").then(|| code!('__call))
    }

    /// What is kept of a failed result across the wait.
    pub(super) fn held(&self, result: &TokenStream) -> Option<TokenStream> {
        let private = &self.private;
        (self.options.shutdown.is_some() && self.shutdown_error().is_none())
            .then(|| code!(#private::last_error(#result)))
    }

    /// What a call returns on shutdown, unless that is its last error.
    pub(super) fn shutdown_result(&self) -> Option<TokenStream> {
        let Self { private, output, .. } = self;
        self.shutdown_error().map(|make| code!(#private::shutdown_error::<#output>(#make)))
    }

    fn shutdown_error(&self) -> Option<TokenStream> {
        let written = self.options.hook("shutdown_error").map(|hook| self.hook(hook, 0));
        written.or_else(|| self.operation.output.is_option.then(|| code!(|| ())))
    }

    pub(super) fn signal(&self) -> Option<TokenStream> {
        let signal = self.options.shutdown.as_ref()?;
        let (span, value) = (ends(signal).0, self.user(signal));
        let private = self.private_at(span);
        Some(quote_spanned!(span=> #private::Shutdown(#value).signal()))
    }
}
