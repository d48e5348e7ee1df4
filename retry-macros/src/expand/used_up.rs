//! Has the compiler test the types of the names that an attempt may use up.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};

use super::{Expansion, code};
use crate::tokens::at;
use crate::used_up::{Access, Probe};

impl Expansion<'_> {
    fn each_probe(&self, write: impl Fn(&Probe, Ident) -> TokenStream) -> TokenStream {
        let variable = |index| format_ident!("__probe{index}", span = Span::mixed_site());
        let one =
            |(index, probe): (usize, &Probe)| [probe.cfgs.clone(), write(probe, variable(index))];
        self.undeclared
            .probes
            .iter()
            .enumerate()
            .flat_map(one)
            .collect()
    }

    /// Notes each type while the name can still be borrowed. A probe holds nothing.
    pub(super) fn take_probes(&self) -> TokenStream {
        let private = &self.private;
        let mut probes =
            self.each_probe(|Probe { place, .. }, probe| match place.fields.is_empty() {
                true => code!(let #probe = #private::probe(&#place);),
                false => code!(let #probe = #private::probe_field(|| &raw const #place);),
            });
        for (name, cfgs) in &self.undeclared.moved {
            let private = self.private_at(at(name.span()));
            probes.extend(quote_spanned!(at(name.span())=> #cfgs #private::probe(&#name).for_every_attempt();));
        }
        probes
    }

    /// Moves the probes into the future of `retrying!`, which would only borrow them.
    pub(super) fn move_probes(&self) -> TokenStream {
        self.each_probe(|_, probe| code!(let #probe = { #probe };))
    }

    /// This comes after the body, which may be all that tells a local's type.
    pub(super) fn check_probes(&self) -> TokenStream {
        self.each_probe(|Probe { access, span, .. }, probe| {
            let access = match access {
                Some(Access::Mentioned | Access::Shared) => code!(shared),
                Some(Access::Passed) => code!(passed),
                Some(Access::Iterated) => code!(iterated),
                Some(Access::Exclusive) => code!(exclusive),
                Some(Access::Resized) => code!(resized),
                Some(Access::Duplicated) => code!(duplicated),
                None => code!(cloned),
            };
            quote_spanned!(at(*span)=> #probe.#access().kind().safe_to_retry();)
        })
    }
}
