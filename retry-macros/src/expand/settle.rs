//! The last step of the loop: asks the function's hooks and filters about the result, and hands both to the call.

use proc_macro2::TokenStream;
use quote::quote_spanned;

use super::{Expansion, code, filter};
use crate::operation::ErrorType;
use crate::tokens::ends;

impl Expansion<'_> {
    /// Binds `__judgement`. `call` gives the runtime's `Call`.
    pub(super) fn judge(&self, call: &TokenStream) -> TokenStream {
        let Self { runtime, private, options, .. } = self;
        let mut of_value = match options.hook("until").map(|until| self.hook(until, 1)) {
            Some(until) => code!(#private::until(__value, #until)),
            None if options.is_endless => code!(#private::reopen()),
            None => code!(#runtime::call::Judgement::SUCCESS),
        };
        if let Some(retry_ok) = options.hook("retry_ok") {
            let (span, hook, value) = (ends(retry_ok).0, self.hook(retry_ok, 1), code!(__value));
            let function = self.private_at(span);
            let rejected = quote_spanned!(span=> #function::retry_ok(#value, #hook));
            of_value = code!(match #rejected { #private::Some(__rejected) => __rejected, #private::None => #of_value });
        }
        let see = match self.operation.output.error {
            ErrorType::Borrowing => code!(see_borrowing),
            ErrorType::Static => code!(see_static),
            ErrorType::Owned | ErrorType::Generic => code!(see),
        };
        let hidden = filter::hidden(private, self.operation.output.error);
        let timed_out = options.timeout.as_ref().map(|_| code!(let __timed_out = #call.timed_out();));
        let (split, known, filter) = (self.split(), self.known_error(), self.filter(call));
        let unfiltered = code!(#private::#see(__error).report(#hidden));
        let judged = match filter {
            Some(filter) => code!(let __unfiltered = #unfiltered; __unfiltered #filter),
            None => unfiltered,
        };
        code! {
            let __judgement = match #split {
                #private::Ok(__value) => #of_value,
                #private::Err(__error) => { #known #timed_out #judged }
            };
        }
    }

    pub(super) fn settle(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let (span, result) = (self.output_ends.1, self.borrowed_result());
        let settle = match options.own_backoff.as_ref().map(|backoff| self.hook(backoff, 1)) {
            Some(backoff) => quote_spanned!(span=> __call.settle_with_backoff(#result, __judgement, #backoff)),
            None => quote_spanned!(span=> __call.settle(#result, __judgement)),
        };
        let on_retry = options.hook("on_retry").map(|hook| {
            let (split, hook) = (self.split(), self.hook(hook, 2));
            code!(if let #private::Err(__error) = #split { #private::on_retry(__error, &__call.info(), #hook); })
        });
        let keep_last = self.holds_last_error().then(|| match self.holds_whole_result() {
            true => code!(__last = #private::Some(__result);),
            false => code!(__last = #private::last_error(__result);),
        });
        if !self.asks_on_doubt_in_loop() {
            let last = match options.is_endless {
                true => code!(#private::end_of_endless(__result, __call.refusal_to_reopen(), 0)),
                false => code!(__result),
            };
            return code!(if #settle.is_break() { break #last; } #on_retry #keep_last);
        }
        let resolve = |found| code!(let __found = #found; __call.resolved(__found));
        let resolved = self.recover("on_doubt", code!(__result), &code!(is_in_doubt), resolve);
        code! {
            if #settle.is_continue() { #on_retry }
            let __result = #resolved;
            if __call.has_ended() { break __result; }
            #keep_last
        }
    }

    fn split(&self) -> TokenStream {
        let (split, result) = (self.private_at(self.output_ends.0), self.borrowed_result());
        quote_spanned!(self.output_ends.1=> #split::split(#result))
    }

    /// If the return type is no `Result`, every use covers it, which makes one error of them all.
    fn borrowed_result(&self) -> TokenStream {
        let (first, last) = self.output_ends;
        let borrow = quote_spanned!(first=> &);
        quote_spanned!(last=> #borrow __result)
    }

    /// A closure's error type may still be open, and the ladders would then guess.
    fn known_error(&self) -> Option<TokenStream> {
        self.operation.name.is_none().then(|| {
            let (span, error) = (self.output_ends.0, code!(__error));
            let private = self.private_at(span);
            quote_spanned!(span=> let #error = #private::known(#private::error_of_closure(__error).if_known(__error));)
        })
    }
}
