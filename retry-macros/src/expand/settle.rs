//! The last step of the loop: asks the function's hooks and filters about the result, and hands
//! both to the call.

use proc_macro2::TokenStream;
use quote::quote_spanned;

use super::{Expansion, code, filter};
use crate::operation::ErrorType;
use crate::tokens::ends;

impl Expansion<'_> {
    /// Binds `__judgement`. `call` gives the runtime's `Call`.
    pub(super) fn judge(&self, call: &TokenStream) -> TokenStream {
        let Self {
            private, options, ..
        } = self;
        let mut of_value = match options.hook("until").map(|until| self.hook(until, 1)) {
            Some(until) => code!(#private::until(__value, #until)),
            None if options.is_endless => code!(#private::reopen()),
            None => code!(#private::Judgement::success()),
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
        let (split, known, filter) = (self.split(), self.known_error(), self.filter(call));
        // It is assigned, so that the filters can amend it in place.
        code! {
            let mut __judgement;
            match #split {
                #private::Ok(__value) => __judgement = #of_value,
                #private::Err(__error) => {
                    #known
                    __judgement = #private::#see(__error).report(#hidden);
                    #filter
                }
            }
        }
    }

    pub(super) fn settle(&self) -> TokenStream {
        let Self {
            private, options, ..
        } = self;
        let (span, result) = (self.output_ends.1, self.borrowed_result());
        let settle = match options
            .own_backoff
            .as_ref()
            .map(|backoff| self.hook(backoff, 1))
        {
            Some(backoff) => {
                quote_spanned!(span=> __call.settle_with_backoff(#result, &mut __judgement, #backoff))
            }
            None => quote_spanned!(span=> __call.settle(#result, &mut __judgement)),
        };
        let on_retry = options.hook("on_retry").map(|hook| {
            let (split, hook) = (self.split(), self.hook(hook, 2));
            code!(if let #private::Err(__error) = #split { #private::on_retry(__error, &__call.state().info(), #hook); })
        });
        let keep_last = self
            .holds_last_error()
            .then(|| match self.holds_whole_result() {
                true => code!(__last = #private::Some(__result);),
                false => code!(__last = #private::last_error(__result);),
            });
        let settle = match on_retry {
            Some(on_retry) => code!({
                let __flow = #settle;
                if __flow.is_continue() || __call.state().leaves_retry_to_caller() { #on_retry }
                __flow
            }),
            None => settle,
        };
        let last = self.last_result();
        if !self.asks_on_doubt_in_loop() {
            return code!(if #settle.is_break() { break #last; } #keep_last);
        }
        let resolve = |found| code!(let __found = #found; __call.resolved(__found));
        let resolved = self.recover(
            "on_doubt",
            code!(if __has_ended { #last } else { __result }),
            &code!(is_in_doubt),
            resolve,
        );
        code! {
            let __has_ended = #settle.is_break();
            let __result = #resolved;
            if __call.state().has_ended() { break __result; }
            #keep_last
        }
    }

    /// What a call returns that has ended with `__result`.
    fn last_result(&self) -> TokenStream {
        let Self {
            private,
            options,
            output,
            ..
        } = self;
        if options.is_endless {
            return code!(#private::end_of_endless(__result, __call.state().refusal_to_reopen(), 0));
        }
        let unfinished = match options.hook("until_error").map(|hook| self.hook(hook, 1)) {
            Some(make) => code!(#private::fail_poll::<#output>(__result, #make)),
            None if options.has("until") => {
                let converted = self.convert("until", None);
                code!({ let __cause = __call.state().not_ready(); #converted })
            }
            None => return code!(__result),
        };
        code!(if __judgement.is_not_yet() { #unfinished } else { __result })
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
