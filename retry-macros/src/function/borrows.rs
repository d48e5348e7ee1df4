//! Which `&mut` arguments the result may borrow from, as far as the signature tells.
//!
//! The others are reborrowed for each attempt. These cannot be, since only a shared borrow can
//! leave the loop.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{
    Lifetime, ParenthesizedGenericArguments, ReceiverKind, Signature, Type, TypeParamBound,
    WherePredicate,
};

use super::output::any_predicate;
use crate::tokens::mentions;

pub(super) struct Borrows<'a> {
    signature: &'a Signature,
    result: &'a Type,
}

#[derive(Default)]
struct Lifetimes {
    named: Vec<Ident>,
    has_elided: bool,
    /// An `impl Trait` with neither a lifetime nor `use<…>`, or a macro.
    may_hide_any: bool,
}

impl<'a> Borrows<'a> {
    pub(super) fn new(signature: &'a Signature, result: &'a Type) -> Self {
        Self { signature, result }
    }

    pub(super) fn may_return(&self, lifetime: Option<&Lifetime>, is_receiver: bool) -> bool {
        let mut result = Lifetimes::default();
        result.visit_type(self.result);
        let elides_to_it = result.has_elided && (is_receiver || !self.has_borrowed_receiver());
        let named = lifetime
            .map(|lifetime| &lifetime.ident)
            .filter(|name| *name != "_");
        let shows_any = result.has_elided || !result.named.is_empty();
        result.may_hide_any
            || elides_to_it
            || named.is_some_and(|name| name == "static")
                && mentions(self.result.to_token_stream(), "impl")
            || shows_any
                && named.is_some_and(|name| {
                    result.named.contains(&name.unraw()) || self.may_be_bounded(name)
                })
    }

    fn has_borrowed_receiver(&self) -> bool {
        self.signature
            .receiver()
            .is_some_and(|receiver| matches!(receiver.kind, ReceiverKind::Reference(..)))
    }

    fn may_be_bounded(&self, name: &Ident) -> bool {
        let Signature {
            generics, inputs, ..
        } = self.signature;
        // A lifetime of the `impl` block, or one that other arguments share, may have bounds that
        // do not show here.
        let Some(declared) = generics
            .lifetimes()
            .find(|parameter| parameter.lifetime.ident == *name)
        else {
            return true;
        };
        let is_in = |tokens: &dyn ToTokens| mentions(tokens.to_token_stream(), &name.to_string());
        let mut users = 0;
        for input in inputs {
            users += usize::from(is_in(input));
        }
        // `#[async_trait]` makes every lifetime outlive one of its own, which no result holds.
        let any_real = |bounds: &Punctuated<Lifetime, _>| {
            bounds.iter().any(|bound| bound.ident != "async_trait")
        };
        // A `T: From<&'a str>` may hold the borrow.
        let is_in_trait = |bounds: &Punctuated<TypeParamBound, _>| {
            bounds
                .iter()
                .any(|bound| matches!(bound, TypeParamBound::Trait(bound) if is_in(bound)))
        };
        let is_bounded_later = any_predicate(generics, |predicate| match predicate {
            WherePredicate::Lifetime(it) => it.lifetime.ident == *name && any_real(&it.bounds),
            WherePredicate::Type(it) => is_in(&it.bounded_ty) || is_in_trait(&it.bounds),
            _ => false,
        });
        users > 1
            || any_real(&declared.bounds)
            || generics
                .type_params()
                .any(|parameter| is_in_trait(&parameter.bounds))
            || is_bounded_later
    }
}

impl Lifetimes {
    /// What `fn(&str)` or `Fn(&str)` elides is its own.
    fn in_function(&mut self, visit: impl FnOnce(&mut Self)) {
        let has_elided = self.has_elided;
        visit(self);
        self.has_elided = has_elided;
    }
}

impl Visit<'_> for Lifetimes {
    /// The length of an array borrows nothing.
    fn visit_expr(&mut self, _: &syn::Expr) {}

    fn visit_lifetime(&mut self, Lifetime { ident, .. }: &Lifetime) {
        self.has_elided |= ident == "_";
        self.named
            .extend(Some(ident.unraw()).filter(|name| name != "_" && name != "static"));
    }

    fn visit_parenthesized_generic_arguments(&mut self, arguments: &ParenthesizedGenericArguments) {
        self.in_function(|found| visit::visit_parenthesized_generic_arguments(found, arguments));
    }

    fn visit_type(&mut self, ty: &Type) {
        let is_limit = |bound: &TypeParamBound| {
            matches!(
                bound,
                TypeParamBound::Lifetime(_) | TypeParamBound::PreciseCapture(_)
            )
        };
        match ty {
            Type::FnPtr(_) => return self.in_function(|found| visit::visit_type(found, ty)),
            Type::Reference(reference) => self.has_elided |= reference.lifetime.is_none(),
            Type::ImplTrait(opaque) => self.may_hide_any |= !opaque.bounds.iter().any(is_limit),
            Type::Macro(call) => {
                self.may_hide_any |=
                    super::output::shows_lifetime(call) || mentions(call.to_token_stream(), "impl");
            }
            _ => {}
        }
        visit::visit_type(self, ty);
    }
}
