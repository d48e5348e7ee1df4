//! The option `restore`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};

use super::{Expansion, code};
use crate::operation::{Binding, Passing};
use crate::tokens::at;

/// One name in `restore(…)`.
struct Restored<'a> {
    binding: &'a Binding,
    /// Where a type that cannot be put back is reported.
    span: Span,
    snapshot: Ident,
    /// Holds what outlives the call, to put it back if the call is dropped. The body then borrows it from there.
    loan: Option<Ident>,
}

impl Expansion<'_> {
    fn each_restored(&self, write: impl Fn(&Restored<'_>) -> TokenStream) -> TokenStream {
        let mut all = TokenStream::new();
        for (index, listed) in self.options.restore.iter().enumerate() {
            let variable = |kind| format_ident!("__{kind}{index}", span = Span::mixed_site());
            for binding in self.operation.bindings_of(listed) {
                let is_lent =
                    binding.is_mutable_reference() || binding.passing == Passing::Captured && self.operation.is_async;
                let loan = is_lent.then(|| variable("loan"));
                let statements =
                    write(&Restored { binding, span: at(listed.span()), snapshot: variable("snapshot"), loan });
                all.extend([binding.cfgs(), statements]);
            }
        }
        all
    }

    /// A sync function has no reader that could keep it waiting.
    fn finished(&self, future: TokenStream) -> TokenStream {
        let private = &self.private;
        if self.operation.is_async { code!(#future.await) } else { code!(#private::at_once(#future)) }
    }

    /// Goes before the loop.
    pub(super) fn take_snapshots(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let import = (!options.restore.is_empty()).then(|| code!(use #private::handles::*;));
        let snapshots =
            self.each_restored(|Restored { binding: Binding { name, mutability, .. }, span, snapshot, loan }| {
                let handle = if loan.is_some() { code!(#name.__exclusive()) } else { code!(#name.__handle()) };
                let empty = quote_spanned!(*span=> #private::probe(&#handle).restored().snapshot());
                let (save, used) =
                    (self.finished(code!(#snapshot.save(#handle))), mutability.map(|_| code!(let _ = &mut #name;)));
                let saved = code!({ #used let mut #snapshot = #empty; #save; #snapshot });
                match loan {
                    Some(loan) => code!(let mut #loan = #private::Loan::new(#saved, #handle, __call.notes());),
                    None => code!(let mut #snapshot = #saved;),
                }
            });
        code!(#import #snapshots)
    }

    /// Goes first in the loop.
    pub(super) fn borrow_loans(&self) -> TokenStream {
        self.each_restored(
            |Restored { binding: Binding { name, mutability, passing, .. }, snapshot, loan, .. }| match (loan, passing)
            {
                (Some(loan), Passing::Captured) => {
                    code!(let (mut #name, #snapshot) = #loan.lend(); let _ = &mut #name;)
                }
                (Some(loan), _) => code!(let (#mutability #name, #snapshot) = #loan.lend();),
                (None, _) => code!({}),
            },
        )
    }

    /// Follows an attempt that has been judged.
    pub(super) fn put_back(&self) -> TokenStream {
        let put_back = self.each_restored(|Restored { binding: Binding { name, .. }, snapshot, loan, .. }| {
            let handle = if loan.is_some() { code!(#name.__exclusive()) } else { code!(#name.__handle()) };
            let put_back = self.finished(code!(#snapshot.put_back(#handle)));
            let settle = loan.as_ref().map(|_| code!(#snapshot.settle();));
            code!({ if __undo && !#put_back { __call.notes().make_last(); } #settle })
        });
        if put_back.is_empty() { put_back } else { code!(let __undo = __call.needs_undoing(__judgement); #put_back) }
    }
}
