//! Tells the runtime how an attempt ended, after asking the function's hooks and filters.

use proc_macro2::TokenStream;
use quote::quote_spanned;

use super::{Expansion, code, filter};
use crate::operation::ErrorType;
use crate::options::Need;
use crate::tokens::ends;

impl Expansion<'_> {
    /// With `hedge`, the hooks have already run, and `__judged` has their answer.
    pub(super) fn report(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let or_judged =
            |hook: TokenStream, answer| if options.has("hedge") || options.has("restore") { answer } else { hook };
        let (running, done) = (self.if_options(code!(&mut __running)), self.finish(code!(__result), code!(false)));
        let succeed = match options.needs(Need::Options) {
            true => code!({ __call.succeeded(&mut __running); #done }),
            false => code!({ __call.succeeded_plainly(); #done }),
        };
        let site = self.site_reference();
        let mut values = succeed;
        if let Some(until) = self.until().map(|until| or_judged(until, code!(__judged.is_accepted()))) {
            let unfiltered = self.rules(code!(#private::UNFILTERED));
            values = code!({ if #until #values else if __call.unsatisfied(#site, #running, #unfiltered) { #done } });
        }
        if let Some(judged) = self.retry_ok().map(|retry_ok| or_judged(retry_ok, code!(__judged.filter()))) {
            let rules = self.rules(code!(__filter));
            values = code!(match #judged {
                #private::Some(__filter) => if __call.bad_value(#site, #running, #rules) { #done },
                #private::None => #values
            });
        }
        let value = if options.has("until") || options.has("retry_ok") { code!(__value) } else { code!(_) };
        let (values, known) = (code!(#private::Ok(#value) => #values), self.known_error());
        let (failed, give_up) = (self.failed(), self.finish(code!(__result), code!(__gave_up)));
        let on_retry = options.hook("on_retry").map(|hook| {
            let hook = self.hook(hook, 2);
            code!(#private::on_retry(__error, &__call.info(), #hook);)
        });
        let (split, gave_up) = (self.split(), if options.has("fallback") { code!(__gave_up) } else { code!(_) });
        code! {
            match #split {
                #values
                #private::Err(__error) => {
                    #known
                    if let #private::Some(#gave_up) = #failed { #give_up }
                    #on_retry
                }
            }
        }
    }

    /// If the return type is no `Result`, the call and its argument both cover it, which makes one error of two.
    pub(super) fn split(&self) -> TokenStream {
        let (first, last) = self.output_ends;
        let (split, borrow) = (self.private_at(first), quote_spanned!(first=> &));
        quote_spanned!(last=> #split::split(#borrow __result))
    }

    pub(super) fn until(&self) -> Option<TokenStream> {
        let (private, until) = (&self.private, self.hook(self.options.hook("until")?, 1));
        Some(code!(#private::until(__value, #until)))
    }

    pub(super) fn retry_ok(&self) -> Option<TokenStream> {
        let retry_ok = self.options.hook("retry_ok")?;
        let (span, hook, value) = (ends(retry_ok).0, self.hook(retry_ok, 1), code!(__value));
        let function = self.private_at(span);
        Some(quote_spanned!(span=> #function::retry_ok(#value, #hook)))
    }

    /// A closure's error type may still be open, and the ladders would then guess.
    pub(super) fn known_error(&self) -> Option<TokenStream> {
        self.operation.name.is_none().then(|| {
            let (span, error) = (self.output_ends.0, code!(__error));
            let private = self.private_at(span);
            quote_spanned!(span=> let #error = #private::error_of_closure(__error).known(__error);)
        })
    }

    /// Reports `__error`, and gives `Some` if the call is over.
    pub(super) fn failed(&self) -> TokenStream {
        let (Self { private, options, .. }, site, report) = (self, self.site_reference(), self.error_report());
        let has_rules = ["on", "except", "when", "seed"].iter().any(|key| options.has(key));
        if !has_rules && options.own_backoff.is_none() && !options.needs(Need::Options) {
            return code!(__call.failed_plainly(#site, #report));
        }
        let filter = if options.has("hedge") || options.has("restore") {
            code!(__judged.filter().unwrap_or(#private::UNFILTERED))
        } else {
            self.filter()
        };
        let (running, rules) = (self.if_options(code!(&mut __running)), self.rules(filter));
        code!(__call.failed(#site, #running, #report, #rules))
    }

    /// What gives the text and the chain of `__error`.
    pub(super) fn error_report(&self) -> TokenStream {
        let see = match self.operation.output.error {
            ErrorType::Borrowing => code!(see_borrowing),
            ErrorType::Static => code!(see_static),
            ErrorType::Owned | ErrorType::Generic => code!(see),
        };
        let (private, hidden) = (&self.private, filter::hidden(&self.private, self.operation.output.error));
        code!(#private::#see(__error).report(#hidden))
    }
}
