//! The names that are bound before the loop, and how each is passed.

use proc_macro2::{Ident, TokenStream};
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, FnArg, Pat, PatIdent, Receiver, ReceiverKind, Signature, Stmt, Token, Type};

use super::Body;
use crate::tokens::mentions;

pub(crate) struct Binding {
    pub(crate) name: Ident,
    pub(crate) mutability: Option<Token![mut]>,
    pub(crate) passing: Passing,
    pub(crate) is_receiver: bool,
    pub(crate) cfgs: Vec<Attribute>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Passing {
    /// By value, which includes shared references.
    Value,
    MutableReference,
    /// Not an argument: a `let` before the function's final async block.
    Local,
}

pub(super) fn bindings(signature: &Signature, body: &Body) -> Vec<Binding> {
    let mut bindings = Vec::new();
    for input in &signature.inputs {
        match input {
            FnArg::Receiver(receiver) => bindings.push(receiver_binding(receiver)),
            FnArg::Typed(argument) => {
                let is_whole = matches!(*argument.pat, Pat::Ident(_));
                let passing = if is_whole { passing_of(&argument.ty) } else { Passing::Value };
                bindings.extend(bound_by(&argument.pat, &argument.attrs, passing));
            }
        }
    }
    // The prelude may have moved a reference, or hold a borrow of it.
    for binding in &mut bindings {
        if binding.passing == Passing::MutableReference && mentions(body.prelude.clone(), &binding.name.to_string()) {
            binding.passing = Passing::Local;
        }
    }
    bindings.extend(declared_in(&body.prelude, Passing::Local));
    for binding in declared_in(&body.redeclarations, Passing::Value) {
        match bindings.first_mut().filter(|first| first.is_receiver && binding.name == "__self") {
            Some(receiver) => (receiver.name, receiver.mutability) = (binding.name, binding.mutability),
            None => bindings.push(binding),
        }
    }
    bindings
}

fn receiver_binding(receiver: &Receiver) -> Binding {
    let passing = match &receiver.kind {
        ReceiverKind::Reference(_, _, Some(_)) => Passing::MutableReference,
        ReceiverKind::Typed(_, ty) => passing_of(ty),
        _ => Passing::Value,
    };
    let name = Ident::new("self", receiver.self_token.span);
    Binding { name, mutability: receiver.mutability, passing, is_receiver: true, cfgs: cfgs(&receiver.attrs) }
}

fn passing_of(ty: &Type) -> Passing {
    match ty {
        Type::Reference(reference) if reference.mutability.is_some() => Passing::MutableReference,
        Type::Group(group) => passing_of(&group.elem),
        _ => Passing::Value,
    }
}

/// Statements that do not parse declare nothing here, and rustc reports them.
fn declared_in(statements: &TokenStream, passing: Passing) -> Vec<Binding> {
    if statements.is_empty() {
        return Vec::new();
    }
    let statements = Block::parse_within.parse2(statements.clone()).unwrap_or_default();
    let declared = statements.iter().map(|statement| match statement {
        Stmt::Local(local) => bound_by(&local.pat, &local.attrs, passing),
        _ => Vec::new(),
    });
    declared.flatten().collect()
}

fn bound_by(pattern: &Pat, attributes: &[Attribute], passing: Passing) -> Vec<Binding> {
    struct Names(Vec<(Ident, Option<Token![mut]>)>);

    impl VisitMut for Names {
        fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
            self.0.push((pattern.ident.clone(), pattern.mutability.filter(|_| pattern.by_ref.is_none())));
            visit_mut::visit_pat_ident_mut(self, pattern);
        }
    }

    let mut names = Names(Vec::new());
    names.visit_pat_mut(&mut pattern.clone());
    let binding =
        |(name, mutability)| Binding { name, mutability, passing, is_receiver: false, cfgs: cfgs(attributes) };
    names.0.into_iter().map(binding).collect()
}

fn cfgs(attributes: &[Attribute]) -> Vec<Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).cloned().collect()
}
