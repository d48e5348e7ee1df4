//! An attempt with its hedge. The body is still pasted once, in a loop that hands each copy to the runtime's `Race`.

use proc_macro2::TokenStream;

use super::{Expansion, code};
use crate::options::{Hedge, Value};

impl Expansion<'_> {
    pub(super) fn hedge_value(&self) -> Option<TokenStream> {
        let private = &self.private;
        let after = match self.options.hedge.as_ref()? {
            Value::Literal(Hedge::Quantile(quantile)) => code!(Quantile(#quantile)),
            Value::Literal(Hedge::Delay(delay)) => {
                let delay = self.duration(code!(#private::Some), *delay);
                code!(Delay(#delay))
            }
            Value::Computed(delay) => {
                let delay = self.choice("Duration", delay, code!(.limit()));
                code!(Delay(#delay))
            }
        };
        Some(code!(let __hedge_after = #private::HedgeAfter::#after;))
    }

    /// Binds `__result` to the one that stands, with its `__running`, and `__judged` to what the hooks made of it.
    pub(super) fn race(&self) -> TokenStream {
        let Self { private, options, output, .. } = self;
        let notes = if options.attempt.is_some() { code!(#private::Some(&__notes)) } else { code!(#private::None) };
        let (injection, start) = self.racing_attempt();
        let timed_out = match options.timeout {
            Some(_) => self.convert("timeout", options.hook("timeout_error")),
            None => code!(#private::never()),
        };
        // Only an error is held if that is all there can be, so that the value need not be `Send`.
        let (hold, restore) = match options.has("until") || options.has("retry_ok") {
            true => (code!(#private::Some(__result)), code!(__held)),
            false => (code!(#private::last_error(__result)), code!(#private::from_error::<#output>(__held))),
        };
        let is_shut_down = self.signal().map_or_else(|| code!(false), |signal| code!(#private::is_set_now(#signal)));
        let (after_attempt, judged) = (self.after_attempt(), self.judged());
        code! {
            let (__result, mut __running, __judged) = {
                #injection
                let mut __first = #private::None;
                let mut __race = #private::pin!(#private::Race::new(&__hedger, __running, #notes));
                loop {
                    if __race.needs_body() { #start }
                    let #private::Some((__ended, mut __running)) = __race.as_mut().next(&mut __call).await else {
                        __race.as_mut().admit_hedge(&mut __call, #is_shut_down);
                        continue;
                    };
                    let __result = match __ended {
                        #private::Ok(__result) => __result,
                        #private::Err(__cause) => #timed_out,
                    };
                    #after_attempt
                    let __judged = #judged;
                    match __race.as_mut().settle(&mut __call, &mut __running, __judged) {
                        #private::Settled::Stands(__judged) => break (__result, __running, __judged),
                        #private::Settled::Held => __first = #hold.map(|__held| (__held, __running)),
                        #private::Settled::Dropped => {}
                        #private::Settled::HeldOneStands(__judged) => break match __first.take() {
                            #private::Some((__held, __running)) => (#restore, __running, __judged),
                            #private::None => (__result, __running, __judged),
                        },
                    }
                }
            };
        }
    }

    /// Runs the user's hooks on `__result`, once for each attempt.
    pub(super) fn judged(&self) -> TokenStream {
        let private = &self.private;
        let mut value = code!(#private::Judged::Accepted);
        if let Some(until) = self.until() {
            value = code!(if #until { #value } else { #private::Judged::NotYet });
        }
        if let Some(retry_ok) = self.retry_ok() {
            value = code!(match #retry_ok {
                #private::Some(__filter) => #private::Judged::Failed(__filter),
                #private::None => #value,
            });
        }
        let (split, known, filter, report) = (self.split(), self.known_error(), self.filter(), self.error_report());
        code!(match #split {
            #private::Ok(__value) => (#value, #private::None),
            #private::Err(__error) => {
                #known
                (#private::Judged::Failed(#filter), #private::Some(#report.read()))
            }
        })
    }
}
