//! The first step of the loop: waits until an attempt may start, or leaves with a refusal.

use proc_macro2::TokenStream;
use quote::quote_spanned;

use super::{Expansion, code};
use crate::tokens::{at, ends};

impl Expansion<'_> {
    pub(super) fn ready(&self) -> TokenStream {
        let Self {
            private,
            options,
            output,
            ..
        } = self;
        let mut refusals = TokenStream::new();
        if let Some(make) = self.shutdown_error() {
            refusals.extend(code!(_ if __call.state().was_shut_down() => break #private::shutdown_error::<#output>(#make),));
        }
        for (key, hook, refusal) in [
            ("breaker", "open_error", code!(Open)),
            ("limiter", "limiter_error", code!(Limited)),
        ] {
            if options.has(key) {
                let result = self.convert(key, options.hook(hook));
                refusals.extend(code! {
                    #private::Ready::Refused(#private::Refusal::#refusal(__cause)) => break #result,
                });
            }
        }
        if self.holds_last_error() {
            let result = if self.holds_whole_result() {
                code!(__last)
            } else {
                code!(#private::from_error::<#output>(__last))
            };
            refusals.extend(code! {
                _ if __call.state().was_shut_down() => match __last.take() {
                    #private::Some(__last) => break #result,
                    #private::None => #private::never(),
                },
            });
        }
        let wait = self.wait();
        // The wait is outside the `match`, whose value would otherwise be a part of the future.
        code! {
            if match __call.ready() {
                #private::Ready::Go => false,
                #private::Ready::Wait => true,
                #refusals
                #private::Ready::Refused(__refusal) => #private::unknown_refusal(__refusal),
            } {
                #wait;
                continue;
            }
        }
    }

    /// The signal of `shutdown` is only made if there is a wait.
    fn wait(&self) -> TokenStream {
        let unless = self.signal().map(|signal| code!(.unless(#signal)));
        let sleep = self
            .options
            .hook("sleep")
            .map(|sleep| (self.hook(sleep, 1), at(ends(sleep).0)));
        match (self.operation.is_async, sleep) {
            (true, None) => code!(__call.wait() #unless .await),
            (false, None) => code!(__call.wait() #unless .block()),
            (true, Some((sleep, span))) => {
                quote_spanned!(span=> __call.wait() #unless .by(#sleep).await)
            }
            (false, Some((sleep, span))) => quote_spanned!(span=> __call.wait().block_by(#sleep)),
        }
    }

    /// Goes before the loop.
    pub(super) fn for_shutdown(&self) -> Option<TokenStream> {
        let (private, signal) = (&self.private, self.signal()?);
        let before_first = self
            .options
            .has("shutdown_error")
            .then(|| code!(__call.state().shut_down_if(#signal);));
        let last = self
            .holds_last_error()
            .then(|| code!(let mut __last = #private::None;));
        Some(code!(#[allow(unused_imports)] use #private::FutureSignal as _; #before_first #last))
    }

    /// Whether a shutdown returns the last error, which then has to outlast the wait.
    pub(super) fn holds_last_error(&self) -> bool {
        self.options.has("shutdown") && self.shutdown_error().is_none()
    }

    /// Whether an `Ok` can come before a wait: from a worker's `on_doubt`, or at the clean end of
    /// an endless source.
    pub(super) fn holds_whole_result(&self) -> bool {
        self.asks_on_doubt_in_loop() || self.options.is_endless
    }

    fn shutdown_error(&self) -> Option<TokenStream> {
        self.options.shutdown.as_ref()?;
        let written = self
            .options
            .hook("shutdown_error")
            .map(|hook| self.hook(hook, 0));
        written.or_else(|| self.operation.output.is_option.then(|| code!(|| ())))
    }

    pub(super) fn signal(&self) -> Option<TokenStream> {
        let signal = self.options.shutdown.as_ref()?;
        let (span, value) = (ends(signal).0, self.user(signal));
        let private = self.private_at(span);
        Some(quote_spanned!(span=> #private::Shutdown(#value).signal()))
    }
}
