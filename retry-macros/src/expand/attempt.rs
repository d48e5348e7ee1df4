//! One attempt: the body, pasted once, where `?` and `return` end nothing more than the attempt.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

use super::{Expansion, code};
use crate::operation::{Binding, Passing};
use crate::tokens::at;

impl Expansion<'_> {
    /// Binds `__result` and `__judgement`.
    ///
    /// `{ BODY }` becomes `|| -> R { BODY }`, or `async { if false { return never::<R>(); } BODY
    /// }`.
    pub(super) fn run(&self) -> TokenStream {
        let attempt = self.attempt();
        let bind = self
            .options
            .attempt
            .as_ref()
            .map(|name| code!(let #name = #attempt;));
        let (copy, take_copies) = self.copies();
        let body = if self.operation.is_async {
            self.future(&take_copies)
        } else {
            self.closure(&take_copies)
        };
        let ran = if self.operation.is_async {
            code!(__call.run(#body).await)
        } else {
            code!(__call.run_blocking(#body))
        };
        let ran = self
            .operation
            .cursor
            .iter()
            .fold(ran, |opened, cursor| self.forward(cursor, &opened));
        let (result, judge) = (self.result_of(&ran), self.judge(&code!(__call)));
        let result = if copy.is_empty() {
            result
        } else {
            code!({ #copy #result })
        };
        let for_transaction = self.lend_attempt();
        code!(#bind #for_transaction let __result = #result; #judge)
    }

    /// Makes a result of the function's own from whatever took its place.
    pub(super) fn result_of(&self, ran: &TokenStream) -> TokenStream {
        let Self {
            private, options, ..
        } = self;
        let timed_out = options.timeout.as_ref().map(|_| {
            let result = self.convert("timeout", options.hook("timeout_error"));
            code!(#private::Err(#private::Interruption::TimedOut(__cause)) => #result,)
        });
        let injected = self.injected_result().map(
            |result| code!(#private::Err(#private::Interruption::Injected(__cause)) => #result,),
        );
        // A mistake in `on` leaves the call without a type, and the ladders would then add errors.
        let output = &self.output;
        let typed = self.classes().map(|_| code!(::<#output>));
        code!(match #ran { #private::Ok(__result) => __result, #timed_out #injected _ => #private::never #typed () })
    }

    // A consumed argument is reported at the closure or the async block, so both stand where the
    // body does.

    fn closure(&self, prologue: &TokenStream) -> TokenStream {
        let (output, reborrows) = (&self.body_output, self.reborrows());
        let body = self.or_stepped(&self.operation.body);
        if matches!(self.operation.output.ty, syn::Type::Verbatim(_))
            && self.operation.name.is_none()
        {
            let (private, labelled) = (self.private_at(body.span()), self.labelled_body());
            let result =
                quote_spanned!(at(body.span())=> #private::run(|| { #prologue #labelled }));
            return quote_spanned!(at(body.span())=> || {
                let __result = #result;
                #private::result_of_closure(&__result).finished(__result)
            });
        }
        if prologue.is_empty() && reborrows.is_empty() && self.operation.transaction.is_none() {
            return quote_spanned!(at(body.span())=> || -> #output #body);
        }
        let labelled = self.labelled_body();
        quote_spanned!(at(body.span())=> || -> #output { #prologue #reborrows #labelled })
    }

    pub(super) fn future(&self, prologue: &TokenStream) -> TokenStream {
        let (labelled, reborrows) = (self.labelled_body(), self.reborrows());
        let typed = self.typed_return(Some(self.exclusive_captures()));
        quote_spanned!(at(self.operation.body.span())=> async { #typed #prologue #reborrows #labelled })
    }

    /// The label keeps `unused_braces` off a one-line body. It has the user's span, since a block
    /// takes its edition, and so the order in which it drops temporaries, from its first token.
    fn labelled_body(&self) -> TokenStream {
        let body = self.or_stepped(&self.operation.body);
        let transaction = self.operation.transaction.as_ref();
        transaction.map_or_else(
            || quote_spanned!(body.span()=> '__attempt: #body),
            |it| self.in_transaction(it),
        )
    }

    /// An async block cannot be given a return type, but it takes the type of its first `return`.
    pub(super) fn typed_return(&self, mentions: Option<TokenStream>) -> TokenStream {
        let Self {
            private,
            body_output,
            ..
        } = self;
        code!(if false { #mentions return #private::never::<#body_output>(); })
    }

    /// Each name in `clone`, with what it means under each set of `#[cfg]`s.
    fn cloned(&self) -> Vec<(&Ident, &Binding)> {
        let mut cloned = Vec::new();
        for listed in &self.options.clone {
            for binding in self.operation.bindings_of(listed) {
                if !binding.is_mutable_reference() {
                    cloned.push((listed, binding));
                }
            }
        }
        cloned
    }

    /// Moves each once, or clippy would call it needlessly passed by value.
    pub(super) fn take_cloned_arguments(&self) -> TokenStream {
        let mut moves = TokenStream::new();
        for &(_, binding @ Binding { name, .. }) in &self.cloned() {
            if binding.mutability.is_none() && binding.passing != Passing::Captured {
                moves.extend([binding.cfgs(), code!(let #name = #name;)]);
            }
        }
        moves
    }

    /// Each copy is made outside the attempt and moved in, so that a future needs no `Sync` of the
    /// original.
    pub(super) fn copies(&self) -> (TokenStream, TokenStream) {
        let (mut make, mut take) = self
            .operation
            .cursor
            .as_ref()
            .map(|it| self.copy_of_cursor(it))
            .unwrap_or_default();
        for (
            index,
            &(
                listed,
                binding @ Binding {
                    name, mutability, ..
                },
            ),
        ) in self.cloned().iter().enumerate()
        {
            let copy = Ident::new(&format!("__copy{index}"), Span::mixed_site());
            let span = at(listed.span());
            let private = self.private_at(span);
            let mut original = name.clone();
            original.set_span(name.span().located_at(span));
            let (made, taken) = match (mutability, binding.is_ref_mut) {
                (_, true) => (
                    quote_spanned!(span=> #private::copy(&*#original)),
                    code!(&mut { #copy }),
                ),
                (Some(_), _) => (
                    quote_spanned!(span=> #private::copy_mut(&mut #original)),
                    code!(#copy),
                ),
                (None, _) => (
                    quote_spanned!(span=> #private::copy(&#original)),
                    code!(#copy),
                ),
            };
            let cfgs = binding.cfgs();
            make.extend(code!(#cfgs let #copy = #made;));
            // Whether a captured name is `mut` cannot be seen.
            take.extend(match binding.passing {
                Passing::Captured => code!(let mut #name = #taken; let _ = &mut #name;),
                _ => code!(#cfgs let #mutability #name = #taken;),
            });
        }
        if let Some((before, inside)) = self.hand_over_steps() {
            make.extend(before);
            take.extend(inside);
        }
        (make, take)
    }

    /// Not if the result may borrow from it: only a shared borrow can leave the loop.
    fn is_borrowed_mutably(&self, binding: &Binding) -> bool {
        let is_exclusive = match binding.passing {
            Passing::MutableReference { may_be_returned } => !may_be_returned,
            Passing::Value => {
                binding.mutability.is_some() && !self.options.clone.contains(&binding.name)
            }
            Passing::Local | Passing::Captured => false,
        };
        is_exclusive && self.operation.uses(binding) && !self.options.has("hedge")
    }

    /// `let conn = &mut *conn;` lets the body hand a `&mut` argument to a generic function without
    /// losing it.
    fn reborrows(&self) -> TokenStream {
        let mut reborrows = TokenStream::new();
        for binding @ Binding { name, .. } in &self.operation.bindings {
            if self.is_borrowed_mutably(binding) && is_reborrowed(binding) {
                reborrows.extend([binding.cfgs(), code!(let #name = &mut *#name;)]);
            }
        }
        reborrows
    }

    /// An async block that only reads would capture `&self`, and be `Send` only if `Self` is
    /// `Sync`.
    fn exclusive_captures(&self) -> TokenStream {
        let mut captures = TokenStream::new();
        for binding @ Binding { name, .. } in &self.operation.bindings {
            if self.is_borrowed_mutably(binding) && !is_reborrowed(binding) {
                let deref = binding.is_mutable_reference().then(|| code!(*));
                captures.extend([binding.cfgs(), code!(let _ = &mut #deref #name;)]);
            }
        }
        captures
    }
}

/// `self` cannot be bound again, a `mut` binding may be assigned to, and using a `_name` would trip
/// clippy.
fn is_reborrowed(binding: &Binding) -> bool {
    binding.is_mutable_reference()
        && binding.mutability.is_none()
        && !binding.is_receiver
        && !binding.name.to_string().starts_with('_')
}
