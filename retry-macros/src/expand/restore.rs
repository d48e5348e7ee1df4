//! The option `restore`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::Index;

use super::{Expansion, code};
use crate::operation::{Binding, Passing};
use crate::tokens::at;
use crate::used_up::Place;

/// One name in `restore(…)`, which is listed as a whole or by some of its fields.
struct Restored<'a> {
    binding: &'a Binding,
    parts: Vec<Part>,
    /// A tuple, with one for each part.
    snapshots: Ident,
    /// Holds what outlives the call, to put it back if the call is dropped. The body then borrows
    /// it from there.
    loan: Option<Ident>,
}

struct Part {
    index: Index,
    /// The expression by which its snapshot reaches it.
    handle: TokenStream,
    /// Where a type that cannot be put back is reported.
    span: Span,
}

impl Expansion<'_> {
    fn each_restored(&self, write: impl Fn(&Restored<'_>) -> TokenStream) -> TokenStream {
        let mut all = TokenStream::new();
        for (index, binding) in self.operation.bindings.iter().enumerate() {
            let variable = |kind| format_ident!("__{kind}{index}", span = Span::mixed_site());
            let loan = self.operation.lends(binding).then(|| variable("loan"));
            let is_part = |listed: &&Place| {
                if binding.is_receiver {
                    listed.root == "self"
                } else {
                    listed.root == binding.name
                }
            };
            let part = |(index, listed): (usize, &Place)| {
                let place = listed.with_root(&binding.name);
                let handle = if loan.is_some() {
                    code!(#place.__exclusive())
                } else {
                    code!(#place.__handle())
                };
                Part {
                    index: index.into(),
                    handle,
                    span: at(listed.root.span()),
                }
            };
            let parts = Vec::from_iter(
                self.options
                    .restore
                    .iter()
                    .filter(is_part)
                    .enumerate()
                    .map(part),
            );
            if !parts.is_empty() {
                all.extend([
                    binding.cfgs(),
                    write(&Restored {
                        binding,
                        parts,
                        snapshots: variable("snapshots"),
                        loan,
                    }),
                ]);
            }
        }
        all
    }

    /// In a sync function, nothing can keep it waiting.
    pub(super) fn finished(&self, future: TokenStream) -> TokenStream {
        let private = &self.private;
        if self.operation.is_async {
            code!(#future.await)
        } else {
            code!(#private::at_once(#future))
        }
    }

    /// As [`Self::finished`], for a step outside any attempt. The call awaits it by this method.
    fn finished_by_call(&self, method: TokenStream, step: TokenStream) -> TokenStream {
        if self.operation.is_async {
            self.finished(code!(__call.state().#method(#step)))
        } else {
            self.finished(step)
        }
    }

    /// Goes before all else that uses the receiver's new name.
    pub(super) fn bind_receiver(&self) -> Option<TokenStream> {
        let (private, original) = (&self.private, self.operation.renamed_receiver.as_ref()?);
        let name = &self.operation.receiver()?.name;
        Some(code!(let #name = { use #private::handles::*; #original.__exclusive() };))
    }

    /// Goes before the loop.
    pub(super) fn take_snapshots(&self) -> TokenStream {
        let Self {
            private, options, ..
        } = self;
        let import = (!options.restore.is_empty()).then(|| code!(use #private::handles::*;));
        let snapshots = self.each_restored(|Restored { binding: Binding { name, mutability, .. }, parts, snapshots, loan }| {
            let saved = parts.iter().map(|Part { handle, span, .. }| {
                let save = quote_spanned!(*span=> __snapshot.save(#handle));
                let save = self.finished_by_call(code!(before_first_attempt), save);
                code!({ let mut __snapshot = #private::probe(&#handle).restored().snapshot(); #save; __snapshot })
            });
            let used = mutability.map(|_| code!(let _ = &mut #name;));
            let saved = code!({ #used (#(#saved,)*) });
            let Some(loan) = loan else { return code!(let mut #snapshots = #saved;) };
            let undo = parts.iter().map(|Part { index, handle, .. }| code!(#snapshots.#index.undo(#handle);));
            code!(let mut #loan = #private::Loan::new(#saved, #name.__exclusive(), &__state, |#snapshots, #name| { #(#undo)* });)
        });
        code!(#import #snapshots)
    }

    /// Goes first in the loop.
    pub(super) fn borrow_loans(&self) -> TokenStream {
        self.each_restored(
            |Restored {
                 binding:
                     Binding {
                         name,
                         mutability,
                         passing,
                         ..
                     },
                 snapshots,
                 loan,
                 ..
             }| match (loan, passing) {
                (Some(loan), Passing::Captured) => {
                    code!(let (mut #name, #snapshots) = #loan.lend(); let _ = &mut #name;)
                }
                (Some(loan), _) => code!(let (#mutability #name, #snapshots) = #loan.lend();),
                (None, _) => code!({}),
            },
        )
    }

    /// Follows an attempt that has been judged.
    pub(super) fn put_back(&self) -> TokenStream {
        let put_back = self.each_restored(
            |Restored {
                 parts,
                 snapshots,
                 loan,
                 ..
             }| {
                let put_back = parts.iter().map(|Part { index, handle, .. }| {
                    self.finished_by_call(
                        code!(after_attempt),
                        code!(#snapshots.#index.put_back(#handle)),
                    )
                });
                let settle = loan.as_ref().map(|_| code!(#snapshots.settle();));
                code!({ #(if __undo && !#put_back { __state.make_last(); })* #settle })
            },
        );
        if put_back.is_empty() {
            put_back
        } else {
            code!(let __undo = __call.state().needs_undoing(&__judgement); #put_back)
        }
    }
}
