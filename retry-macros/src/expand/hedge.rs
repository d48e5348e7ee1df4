//! An attempt with its hedge. The body is still pasted once, in a loop that hands each copy to the
//! runtime's `Race`.

use proc_macro2::TokenStream;

use super::{Expansion, code};

impl Expansion<'_> {
    /// Binds `__result` and `__judgement` to those that stand.
    pub(super) fn race(&self) -> TokenStream {
        let Self {
            private, options, ..
        } = self;
        let is_shut_down = self.signal().map_or_else(
            || code!(false),
            |signal| code!(#private::is_set_now(#signal)),
        );
        let attempt = self.attempt();
        let bind = options
            .attempt
            .as_ref()
            .map(|_| code!(let __attempt = #private::Moved(#attempt);));
        let take_attempt = options
            .attempt
            .as_ref()
            .map(|name| code!(let #name = { __attempt }.0;));
        let (copy, take_copies) = self.copies();
        let body = self.future(&code!(#take_attempt #take_copies));
        let (result, judge) = (
            self.result_of(&code!(__ran)),
            self.judge(&code!(__race.call())),
        );
        let settle = if options.has("until") || options.has("retry_ok") {
            code!(settle_value)
        } else {
            code!(settle)
        };
        code! {
            let (__result, mut __judgement) = {
                let mut __race = ::core::pin::pin!(#private::Race::new(&mut __call, __hedger.as_ref()));
                loop {
                    if let #private::Some(__call) = __race.as_mut().admit(|| #is_shut_down) {
                        #bind #copy
                        __race.as_mut().start(#body);
                    }
                    let #private::Some(__ran) = __race.as_mut().next().await else { continue };
                    let __result = #result;
                    #judge
                    if let #private::Some(__stands) = __race.as_mut().#settle(__result, *&mut __judgement) {
                        break __stands;
                    }
                }
            };
        }
    }
}
