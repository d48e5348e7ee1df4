//! Asks the guards before an attempt, and leaves the loop if one refuses.

use proc_macro2::TokenStream;

use super::{Expansion, code};
use crate::options::Need;

impl Expansion<'_> {
    pub(super) fn admission(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let running =
            options.needs(Need::Options).then(|| code!(let mut __running = #private::RunningAttempt::new(&__options);));
        let (site, admit) = (self.site_reference(), self.admit());
        let read_override = options.timeout.as_ref().map(|_| code!(__running.read_override(#site);));
        code!(#running #read_override #admit)
    }

    pub(super) fn admit(&self) -> Option<TokenStream> {
        let (Self { private, options, .. }, site) = (self, self.site_reference());
        options.needs(Need::Admission).then(|| match self.on_open_breaker() {
            on_open if options.has("limiter") => self.through_limiter(on_open),
            Some(on_open) => code!(if let #private::Some(__cause) = __call.admit(#site, &mut __running) { #on_open }),
            None => code!(let _ = __call.admit(#site, &mut __running);),
        })
    }

    fn on_open_breaker(&self) -> Option<TokenStream> {
        self.options.written("breaker")?;
        let refusal = self.convert("breaker", self.options.hook("open_error"));
        let (refusal, refused) = (code!(let __refusal = #refusal;), self.finish(code!(__refusal), code!(true)));
        // One binding for both ways out, which is all that tells its type in a closure that declares none.
        Some(match self.held(&code!(__refusal)) {
            Some(held) => code!(#refusal if __call.is_waiting() { break '__try #held; } #refused),
            None => code!(if __call.is_waiting() { break '__try; } #refusal #refused),
        })
    }

    /// The signal of `shutdown` is only made if there is a wait.
    fn through_limiter(&self, on_open: Option<TokenStream>) -> TokenStream {
        let (private, site) = (&self.private, self.site_reference());
        let signal = self.signal().unwrap_or_else(|| code!(#private::NoSignal));
        let queue = match self.operation.is_async {
            true => code!(__call.queue(#site, &mut __running, #signal).await),
            false => code!(__call.queue_blocking(#site, &mut __running, #signal)),
        };
        let shut_down = self.shutdown_result().filter(|_| self.options.has("shutdown")).map(|result| {
            let stop = self.finish(result, code!(false));
            code!(if __was_shut_down { #stop })
        });
        let refusal = self.convert("limiter", self.options.hook("limiter_error"));
        let refused = self.finish(refusal, code!(!__was_shut_down));
        code! {
            if let #private::Admission::Refused(__by) = match __call.admit_or_queue(#site, &mut __running) {
                #private::Admission::Queued => #queue,
                __admission => __admission,
            } {
                match __by {
                    #private::Refusal::Open(__cause) => { #on_open }
                    #private::Refusal::Limited { cause: __cause, was_shut_down: __was_shut_down } => { #shut_down #refused }
                }
            }
        }
    }
}
