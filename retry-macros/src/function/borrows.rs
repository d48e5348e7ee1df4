//! Which `&mut` arguments the result may borrow from, as far as the signature tells.
//!
//! The others are reborrowed for each attempt. These cannot be, since only a shared borrow can leave the loop.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Lifetime, PathSegment, ReceiverKind, Signature, Type, TypeParamBound, WherePredicate};

use super::output::{any_predicate, copy};
use crate::tokens::mentions;
use crate::walk::{Node, Visitor};

pub(super) struct Borrows<'a> {
    signature: &'a Signature,
    result: &'a Type,
}

#[derive(Default)]
struct Lifetimes {
    named: Vec<Ident>,
    has_elided: bool,
    /// What `fn(&str)` elides is its own.
    has_elided_in_function: bool,
    /// One such as `Iter<u8>`, which may have a lifetime that is not written.
    has_unknown_name: bool,
    /// An `impl Trait` with neither a lifetime nor `use<…>`, or a macro.
    may_hide_any: bool,
}

impl<'a> Borrows<'a> {
    pub(super) fn new(signature: &'a Signature, result: &'a Type) -> Self {
        Self { signature, result }
    }

    pub(super) fn may_return(&self, lifetime: Option<&Lifetime>, is_receiver: bool) -> bool {
        let mut result = Lifetimes::default();
        result.visit(Node::Type(&mut copy(self.result)));
        // This pair has been released as a result that may borrow.
        result.has_elided |= result.has_elided_in_function && result.has_unknown_name;
        let elides_to_it = result.has_elided && (is_receiver || !self.has_borrowed_receiver());
        let named = lifetime.map(|lifetime| &lifetime.ident).filter(|name| *name != "_");
        let shows_any = result.has_elided || !result.named.is_empty();
        let is_forever_in_opaque =
            named.is_some_and(|name| name == "static") && mentions(self.result.to_token_stream(), "impl");
        result.may_hide_any
            || elides_to_it
            || is_forever_in_opaque
            || shows_any && named.is_some_and(|name| result.named.contains(&name.unraw()) || self.may_be_bounded(name))
    }

    fn has_borrowed_receiver(&self) -> bool {
        self.signature.receiver().is_some_and(|receiver| matches!(receiver.kind, ReceiverKind::Reference(..)))
    }

    fn may_be_bounded(&self, name: &Ident) -> bool {
        let Signature { generics, inputs, .. } = self.signature;
        // A lifetime of the `impl` block, or one that other arguments share, may have bounds that do not show here.
        let Some(declared) = generics.lifetimes().find(|parameter| parameter.lifetime.ident == *name) else {
            return true;
        };
        let is_in = |tokens: &dyn ToTokens| mentions(tokens.to_token_stream(), &name.to_string());
        let mut users = 0;
        for input in inputs {
            users += usize::from(is_in(input));
        }
        // `#[async_trait]` makes every lifetime outlive one of its own, which no result holds.
        let any_real = |bounds: &Punctuated<Lifetime, _>| bounds.iter().any(|bound| bound.ident != "async_trait");
        // A `T: From<&'a str>` may hold the borrow.
        let is_in_trait = |bounds: &Punctuated<TypeParamBound, _>| {
            bounds.iter().any(|bound| matches!(bound, TypeParamBound::Trait(bound) if is_in(bound)))
        };
        let is_bounded_later = any_predicate(generics, |predicate| match predicate {
            WherePredicate::Lifetime(it) => it.lifetime.ident == *name && any_real(&it.bounds),
            WherePredicate::Type(it) => is_in(&it.bounded_ty) || is_in_trait(&it.bounds),
            _ => false,
        });
        users > 1
            || any_real(&declared.bounds)
            || generics.type_params().any(|parameter| is_in_trait(&parameter.bounds))
            || is_bounded_later
    }
}

impl Visitor for Lifetimes {
    fn visit(&mut self, node: Node<'_>) {
        let is_limit =
            |bound: &TypeParamBound| matches!(bound, TypeParamBound::Lifetime(_) | TypeParamBound::PreciseCapture(_));
        match &node {
            Node::Lifetime(Lifetime { ident, .. }) => {
                self.has_elided |= ident == "_";
                self.named.extend(Some(ident.unraw()).filter(|name| name != "_" && name != "static"));
            }
            Node::Type(Type::Reference(reference)) => self.has_elided |= reference.lifetime.is_none(),
            Node::Type(Type::ImplTrait(opaque)) => self.may_hide_any |= !opaque.bounds.iter().any(is_limit),
            Node::Type(Type::Path(ty)) => {
                let is_known =
                    |last: &PathSegment| ["Result", "Option", "Box", "Arc", "Rc"].iter().any(|name| last.ident == name);
                self.has_unknown_name |= !ty.path.segments.last().is_some_and(is_known);
            }
            Node::Type(Type::Macro(call)) => {
                self.may_hide_any |= super::output::shows_lifetime(call) || mentions(call.to_token_stream(), "impl")
            }
            _ => {}
        }
        let is_function = matches!(node, Node::Type(Type::FnPtr(_)) | Node::ParenthesizedGenericArguments(_));
        let outside = (self.has_elided, self.has_unknown_name);
        node.descend(self);
        if is_function {
            self.has_elided_in_function |= self.has_elided;
            (self.has_elided, self.has_unknown_name) = outside;
        }
    }
}
