//! One attempt: the body, pasted once, where `?` and `return` end nothing more than the attempt.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

use super::{Expansion, code};
use crate::Build;
use crate::operation::{Binding, Passing};
use crate::options::Need;
use crate::tokens::at;

impl Expansion<'_> {
    /// `{ BODY }` becomes `run(|| -> R { BODY })`, or `async { if false { return never::<R>(); } BODY }.await`.
    pub(super) fn attempt(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let ((copy, take_copies), inject) = (self.copies(), self.inject_faults());
        let prologue = code!(#take_copies #inject);
        let mut body = if self.operation.is_async { self.future(&prologue) } else { self.closure(&prologue) };
        let mut before = copy;
        if self.build == Build::Chaos {
            // A block's type may come from around it, and has to be known before its conversions are looked up.
            let expectation = (self.operation.name.is_none() && !self.operation.is_async).then(|| {
                let leave = self.finish(code!(__injection.never()), code!(false));
                code!(if false { #leave })
            });
            let (injection, draw) = (self.injection(), self.draw_faults(&std::mem::replace(&mut body, code!(__body))));
            before.extend(code!(#injection #expectation #draw));
        }
        let run = match (self.operation.is_async, options.needs(Need::Frame)) {
            (true, _) if options.timeout.is_some() => {
                let timed_out = self.convert("timeout", options.hook("timeout_error"));
                code! {
                    match __call.run(__running.timed(#body)).await {
                        #private::Ok(__result) => __result,
                        #private::Err(__cause) => #timed_out,
                    }
                }
            }
            (true, true) => code!(__call.run(__running.framed_async(#body)).await),
            (true, false) => code!(__call.run(#body).await),
            (false, true) => code!(__running.framed(#body)),
            (false, false) => code!(#private::run(#body)),
        };
        if before.is_empty() { run } else { code!({ #before #run }) }
    }

    /// For `hedge`: what has to outlive both attempts, and the statements that start one.
    pub(super) fn racing_attempt(&self) -> (Option<TokenStream>, TokenStream) {
        let Self { private, options, .. } = self;
        let ((copy, take_copies), inject) = (self.copies(), self.inject_faults());
        let bind = options
            .attempt
            .as_ref()
            .map(|_| code!(let __attempt = #private::Moved(__call.attempt(&__options, &__notes));));
        let take_attempt = options.attempt.as_ref().map(|name| code!(let #name = { __attempt }.0;));
        let body = self.future(&code!(#take_attempt #take_copies #inject));
        let (injection, body) = match self.build {
            Build::Chaos => (Some(self.injection()), self.draw_faults(&body)),
            _ => (None, code!(let __body = #body;)),
        };
        (injection, code!(#bind #copy #body __race.as_mut().start(&mut __call, __body);))
    }

    // A consumed argument is reported at the closure or the async block, so both stand where the body does.

    pub(super) fn closure(&self, prologue: &TokenStream) -> TokenStream {
        let (body, output, reborrows) = (&self.operation.body, &self.output, self.reborrows());
        if matches!(self.operation.output.ty, syn::Type::Verbatim(_)) && self.operation.name.is_none() {
            let (private, labelled) = (self.private_at(body.span()), self.labelled_body());
            let result = quote_spanned!(at(body.span())=> #private::run(|| { #prologue #labelled }));
            return quote_spanned!(at(body.span())=> || {
                let __result = #result;
                #private::result_of_closure(&__result).finished(__result)
            });
        }
        if prologue.is_empty() && reborrows.is_empty() {
            return quote_spanned!(at(body.span())=> || -> #output #body);
        }
        let labelled = self.labelled_body();
        quote_spanned!(at(body.span())=> || -> #output { #prologue #reborrows #labelled })
    }

    fn future(&self, prologue: &TokenStream) -> TokenStream {
        let (labelled, reborrows) = (self.labelled_body(), self.reborrows());
        let typed = self.typed_return(Some(self.exclusive_captures()));
        quote_spanned!(at(self.operation.body.span())=> async { #typed #prologue #reborrows #labelled })
    }

    /// The label keeps `unused_braces` off a one-line body. It has the user's span, since a block takes its edition,
    /// and so the order in which it drops temporaries, from its first token.
    fn labelled_body(&self) -> TokenStream {
        let body = &self.operation.body;
        quote_spanned!(body.span()=> '__attempt: #body)
    }

    /// An async block cannot be given a return type, but it takes the type of its first `return`.
    pub(super) fn typed_return(&self, mentions: Option<TokenStream>) -> TokenStream {
        let Self { private, output, .. } = self;
        code!(if false { #mentions return #private::never::<#output>(); })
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

    /// Each copy is made outside the attempt and moved in, so that a future needs no `Sync` of the original.
    fn copies(&self) -> (TokenStream, TokenStream) {
        let (mut make, mut take) = (TokenStream::new(), TokenStream::new());
        for (index, &(listed, binding @ Binding { name, mutability, .. })) in self.cloned().iter().enumerate() {
            let copy = Ident::new(&format!("__copy{index}"), Span::mixed_site());
            let span = at(listed.span());
            let private = self.private_at(span);
            let mut original = name.clone();
            original.set_span(name.span().located_at(span));
            let (made, taken) = match (mutability, binding.is_ref_mut) {
                (_, true) => (quote_spanned!(span=> #private::copy(&*#original)), code!(&mut { #copy })),
                (Some(_), _) => (quote_spanned!(span=> #private::copy_mut(&mut #original)), code!(#copy)),
                (None, _) => (quote_spanned!(span=> #private::copy(&#original)), code!(#copy)),
            };
            let cfgs = binding.cfgs();
            make.extend(code!(#cfgs let #copy = #made;));
            // Whether a captured name is `mut` cannot be seen.
            take.extend(match binding.passing {
                Passing::Captured => code!(let mut #name = #taken; let _ = &mut #name;),
                _ => code!(#cfgs let #mutability #name = #taken;),
            });
        }
        (make, take)
    }

    /// Not if the result may borrow from it: only a shared borrow can leave the loop.
    fn is_borrowed_mutably(&self, binding: &Binding) -> bool {
        let is_exclusive = match binding.passing {
            Passing::MutableReference { may_be_returned } => !may_be_returned,
            Passing::Value => binding.mutability.is_some() && !self.options.clone.contains(&binding.name),
            Passing::Local | Passing::Captured => false,
        };
        is_exclusive && self.operation.uses(binding) && !self.options.has("hedge")
    }

    /// `let conn = &mut *conn;` lets the body hand a `&mut` argument to a generic function without losing it.
    fn reborrows(&self) -> TokenStream {
        let mut reborrows = TokenStream::new();
        for binding @ Binding { name, .. } in &self.operation.bindings {
            if self.is_borrowed_mutably(binding) && is_reborrowed(binding) {
                reborrows.extend([binding.cfgs(), code!(let #name = &mut *#name;)]);
            }
        }
        reborrows
    }

    /// An async block that only reads would capture `&self`, and be `Send` only if `Self` is `Sync`.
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

    /// What goes first inside the attempt, for chaos.
    fn inject_faults(&self) -> Option<TokenStream> {
        let private = &self.private;
        let by_hook = self.options.hook("chaos_error").map(|hook| self.convert("chaos_error", Some(hook)));
        if self.build != Build::Chaos {
            // Checked all the same, so that turning the feature on cannot break the build.
            return by_hook.map(|failed| {
                code!(if false { let __cause = #private::never::<#private::InjectedFault>(); return #failed; })
            });
        }
        let apply = if self.operation.is_async { code!(apply().await) } else { code!(apply_blocking()) };
        let by_hook = by_hook.map(|failed| code!(#private::Some(#private::Err(__cause)) => return #failed,));
        Some(
            code!(match __injection.#apply { #private::Some(#private::Ok(__result)) => return __result, #by_hook _ => {} }),
        )
    }

    fn injection(&self) -> TokenStream {
        let Self { private, output, .. } = self;
        code!(let __injection = #private::Injection::<#output>::empty();)
    }

    /// Stores the body as `__body` first: a conversion is looked up for the type that it turns out to have.
    fn draw_faults(&self, body: &TokenStream) -> TokenStream {
        let (private, has_hook) = (&self.private, self.options.has("chaos_error"));
        let body = if self.operation.is_async { code!(#body) } else { code!(#private::once(#body)) };
        let site = self.site_reference();
        let maker = |cause| code!(__injection.conversion::<#private::#cause>().maker());
        let (io, http) = (maker(code!(IoError)), maker(code!(HttpError)));
        code! {
            let __body = #body;
            __injection.draw(&mut __call, #site, (#io, #http), #has_hook);
        }
    }
}

/// `self` cannot be bound again, a `mut` binding may be assigned to, and using a `_name` would trip clippy.
fn is_reborrowed(binding: &Binding) -> bool {
    binding.is_mutable_reference()
        && binding.mutability.is_none()
        && !binding.is_receiver
        && !binding.name.to_string().starts_with('_')
}
