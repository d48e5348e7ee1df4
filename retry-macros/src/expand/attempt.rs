//! One attempt: the body, pasted once, where `?` and `return` end nothing more than the attempt.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

use super::{Chaos, Expansion, code};
use crate::function::{Binding, ErrorType, Passing};
use crate::tokens::{at, mentions};

impl Expansion<'_> {
    /// `{ BODY }` becomes `run(|| -> R { BODY })`, or `async { if false { return never::<R>(); } BODY }.await`.
    pub(super) fn attempt(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let ((copy, take_copies), (draw, strike)) = (self.copies(), self.faults());
        let prologue = code!(#take_copies #strike);
        let run = if self.function.body.is_async {
            let future = self.future(&prologue);
            if options.timeout.is_some() {
                let timed_out = self.convert("timeout", options.timeout_error.as_ref());
                code! {
                    match __call.timed(#future).await {
                        #private::Ok(__result) => __result,
                        #private::Err(__cause) => #timed_out,
                    }
                }
            } else if self.needs_frame() {
                code!(__call.framed_async(#future).await)
            } else {
                code!(#future.await)
            }
        } else {
            let closure = self.closure(&prologue);
            if self.needs_frame() { code!(__call.framed(#closure)) } else { code!(#private::run(#closure)) }
        };
        if copy.is_empty() && draw.is_empty() { run } else { code!({ #copy #draw #run }) }
    }

    // A consumed argument is reported at the closure or the async block, so both stand where the body does. The label
    // keeps `unused_braces` off a one-line body.

    pub(super) fn closure(&self, prologue: &TokenStream) -> TokenStream {
        let (body, output, reborrows) = (&self.function.body.attempt, &self.output, self.reborrows());
        if prologue.is_empty() && reborrows.is_empty() {
            return quote_spanned!(at(body.span())=> || -> #output #body);
        }
        quote_spanned!(at(body.span())=> || -> #output { #prologue #reborrows '__attempt: #body })
    }

    fn future(&self, prologue: &TokenStream) -> TokenStream {
        let (body, reborrows) = (&self.function.body.attempt, self.reborrows());
        let typed = self.typed_return(Some(self.exclusive_captures()));
        quote_spanned!(at(body.span())=> async { #typed #prologue #reborrows '__attempt: #body })
    }

    /// An async block cannot be given a return type, but it takes the type of its first `return`.
    pub(super) fn typed_return(&self, mentions: Option<TokenStream>) -> TokenStream {
        let Self { private, output, .. } = self;
        code!(if false { #mentions return #private::never::<#output>(); })
    }

    fn cloned(&self) -> impl Iterator<Item = (&Ident, &Binding)> {
        self.options.clone.iter().filter_map(|listed| Some((listed, self.function.binding(listed)?)))
    }

    /// Moves each once, or clippy would call it needlessly passed by value.
    pub(super) fn take_cloned_arguments(&self) -> TokenStream {
        let immutable = self.cloned().filter(|(_, binding)| binding.mutability.is_none());
        immutable.map(|(_, Binding { name, cfgs, .. })| code!(#(#cfgs)* let #name = #name;)).collect()
    }

    /// Each copy is made outside the attempt and moved in, so that a future needs no `Sync` of the original.
    fn copies(&self) -> (TokenStream, TokenStream) {
        let each = self.cloned().enumerate().map(|(index, (listed, Binding { name, mutability, cfgs, .. }))| {
            let copy = Ident::new(&format!("__copy{index}"), Span::mixed_site());
            let span = at(listed.span());
            let private = self.private_at(span);
            let mut original = name.clone();
            original.set_span(name.span().located_at(span));
            let made = match mutability {
                Some(_) => quote_spanned!(span=> #private::copy_mut(&mut #original)),
                None => quote_spanned!(span=> #private::copy(&#original)),
            };
            (code!(#(#cfgs)* let #copy = #made;), code!(#(#cfgs)* let #mutability #name = #copy;))
        });
        each.unzip()
    }

    /// What the body names, unless the result may borrow from it: only a shared borrow can leave the loop.
    fn borrowed_mutably(&self) -> impl Iterator<Item = &Binding> {
        let function = self.function;
        function.visible_bindings().filter(move |binding| {
            (binding.passing == Passing::MutableReference || binding.mutability.is_some())
                && binding.passing != Passing::Local
                && !function.output.may_borrow
                && !self.options.clone.contains(&binding.name)
                && mentions(function.body.attempt.stream(), &binding.name.to_string())
        })
    }

    /// `let conn = &mut *conn;` lets the body hand a `&mut` argument to a generic function without losing it.
    fn reborrows(&self) -> TokenStream {
        let reborrowed = self.borrowed_mutably().filter(|binding| is_reborrowed(binding));
        reborrowed.map(|Binding { name, cfgs, .. }| code!(#(#cfgs)* let #name = &mut *#name;)).collect()
    }

    /// An async block that only reads would capture `&self`, and be `Send` only if `Self` is `Sync`.
    fn exclusive_captures(&self) -> TokenStream {
        let capture = |Binding { name, cfgs, passing, .. }: &Binding| match passing {
            Passing::MutableReference => code!(#(#cfgs)* let _ = &mut *#name;),
            _ => code!(#(#cfgs)* let _ = &mut #name;),
        };
        self.borrowed_mutably().filter(|binding| !is_reborrowed(binding)).map(capture).collect()
    }

    /// What goes before the attempt, and what goes first inside it.
    fn faults(&self) -> (TokenStream, TokenStream) {
        let Self { private, output, .. } = self;
        let by_hook = self.options.chaos_error.as_ref().map(|hook| self.convert("chaos_error", Some(hook)));
        if self.chaos == Chaos::Off {
            // Checked all the same, so that turning the feature on cannot break the build.
            let check = by_hook.map(|failed| {
                code!(if false { let __cause = #private::never::<#private::InjectedFault>(); return #failed; })
            });
            return (TokenStream::new(), check.unwrap_or_default());
        }
        let has_hook = by_hook.is_some();
        let land =
            if self.function.body.is_async { code!(__faults.land().await) } else { code!(__faults.land_blocking()) };
        let by_hook = by_hook.map(|failed| code!(#private::Some(#private::Err(__cause)) => return #failed,));
        let maker = |cause: TokenStream| match self.function.output.error {
            ErrorType::Opaque => code!(#private::None),
            _ => code!(#private::conversion::<#output, #private::#cause>().maker()),
        };
        let (io, http) = (maker(code!(IoError)), maker(code!(HttpError)));
        (
            code!(let __faults = __call.draw_faults::<#output>(&__RETRY_SITE, #private::Makers { io: #io, http: #http, has_hook: #has_hook });),
            code!(match #land { #private::Some(#private::Ok(__result)) => return __result, #by_hook _ => {} }),
        )
    }
}

/// `self` cannot be bound again, a `mut` binding may be assigned to, and using a `_name` would trip clippy.
fn is_reborrowed(binding: &Binding) -> bool {
    binding.passing == Passing::MutableReference
        && binding.mutability.is_none()
        && !binding.is_receiver
        && !binding.name.to_string().starts_with('_')
}
