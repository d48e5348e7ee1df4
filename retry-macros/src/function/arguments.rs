//! The names that are bound before the loop, and how each is passed.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, FnArg, Meta, Pat, PatIdent, Receiver, ReceiverKind, Signature, Stmt, Token, Type,
};

use super::Body;
use super::borrows::Borrows;
use super::output::bare;
use crate::operation::{Binding, Passing};
use crate::tokens::{mentions, statements};
use crate::walk::{Inside, Node, walk};

/// One for each input of the signature.
pub(super) fn passings(signature: &Signature, borrows: &Borrows<'_>) -> Vec<Passing> {
    let passing = |input: &FnArg| match input {
        FnArg::Typed(argument) => passing_of(&argument.ty, false, borrows),
        FnArg::Receiver(Receiver {
            kind: ReceiverKind::Typed(_, ty),
            ..
        }) => passing_of(ty, true, borrows),
        FnArg::Receiver(Receiver {
            kind: ReceiverKind::Reference(_, lifetime, Some(_)),
            ..
        }) => Passing::MutableReference {
            may_be_returned: borrows.may_return(lifetime.as_ref(), true),
        },
        FnArg::Receiver(_) => Passing::Value,
    };
    signature.inputs.iter().map(passing).collect()
}

pub(super) fn bindings(signature: &Signature, passings: &[Passing], body: &Body) -> Vec<Binding> {
    let mut bindings = Vec::new();
    for (input, &passing) in signature.inputs.iter().zip(passings) {
        match input {
            FnArg::Receiver(Receiver {
                self_token,
                mutability,
                attrs,
                ..
            }) => {
                let name = Ident::new("self", self_token.span);
                bindings.push(Binding {
                    is_receiver: true,
                    ..binding(name, *mutability, passing, conditions(attrs))
                });
            }
            FnArg::Typed(argument) => {
                let is_whole = matches!(*argument.pat, Pat::Ident(_));
                let mut bound = bound_by(
                    &argument.pat,
                    &argument.attrs,
                    if is_whole { passing } else { Passing::Value },
                );
                for binding in &mut bound {
                    binding.is_ref_mut &= passing == Passing::Value;
                    binding.is_plain_data = is_plain_data(&argument.ty);
                    binding.is_surely_copy = is_surely_copy(&argument.ty);
                }
                bindings.extend(bound);
            }
        }
    }
    // The prelude may have moved a reference, or hold a borrow of it.
    for binding in &mut bindings {
        if binding.is_mutable_reference()
            && mentions(body.prelude.clone(), &binding.name.to_string())
        {
            binding.passing = Passing::Local;
        }
    }
    bindings.extend(declared_in(&body.prelude, Passing::Local));
    for binding in declared_in(&body.redeclarations, Passing::Value) {
        match bindings
            .first_mut()
            .filter(|first| first.is_receiver && binding.name == "__self")
        {
            Some(receiver) => {
                (receiver.name, receiver.mutability) = (binding.name, binding.mutability)
            }
            None => bindings.push(binding),
        }
    }
    bindings
        .iter_mut()
        .for_each(|binding| binding.may_be_unused = body.is_returned_future);
    without_shadowed(bindings)
}

/// A binding under a `#[cfg]` only shadows an earlier one where that holds.
fn without_shadowed(bindings: Vec<Binding>) -> Vec<Binding> {
    let mut visible: Vec<Binding> = Vec::new();
    for binding in bindings {
        let conditions = &binding.conditions;
        visible.retain(|earlier| earlier.name != binding.name || !conditions.is_empty());
        for earlier in visible
            .iter_mut()
            .filter(|earlier| earlier.name == binding.name)
        {
            earlier.conditions.push(quote!(not(all(#(#conditions),*))));
        }
        visible.push(binding);
    }
    visible
}

fn binding(
    name: Ident,
    mutability: Option<Token![mut]>,
    passing: Passing,
    conditions: Vec<TokenStream>,
) -> Binding {
    Binding {
        name,
        mutability,
        is_ref_mut: false,
        passing,
        is_receiver: false,
        is_plain_data: false,
        is_surely_copy: false,
        may_be_unused: false,
        conditions,
    }
}

fn passing_of(ty: &Type, is_receiver: bool, borrows: &Borrows<'_>) -> Passing {
    match bare(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => Passing::MutableReference {
            may_be_returned: borrows.may_return(reference.lifetime.as_ref(), is_receiver),
        },
        _ => Passing::Value,
    }
}

const SCALARS: &str =
    "bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize str Duration Path";

fn is_named(ty: &Type, names: &str) -> bool {
    let last = if let Type::Path(path) = bare(ty) {
        path.path.segments.last()
    } else {
        None
    };
    last.is_some_and(|last| names.split(' ').any(|name| last.ident == name))
}

/// This only saves the compiler a test.
fn is_surely_copy(ty: &Type) -> bool {
    matches!(bare(ty), Type::Reference(_)) || is_named(ty, SCALARS)
}

/// So does this.
fn is_plain_data(ty: &Type) -> bool {
    let is_flat = |ty| {
        is_named(ty, SCALARS)
            || is_named(ty, "PathBuf")
            || matches!(bare(ty), Type::Slice(_) | Type::Array(_))
    };
    match bare(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => is_flat(&reference.elem),
        Type::Reference(reference) => is_plain_data(&reference.elem),
        _ => is_flat(ty) || is_named(ty, "String Vec"),
    }
}

fn declared_in(tokens: &TokenStream, passing: Passing) -> Vec<Binding> {
    let mut declared = Vec::new();
    for statement in statements(tokens) {
        if let Stmt::Local(local) = statement {
            declared.extend(bound_by(&local.pat, &local.attrs, passing));
        }
    }
    declared
}

fn bound_by(pattern: &Pat, attributes: &[Attribute], passing: Passing) -> Vec<Binding> {
    let mut found = Vec::new();
    walk(Node::Pattern(pattern), &mut |node| {
        match node {
            Node::Pattern(Pat::Ident(PatIdent {
                by_ref,
                mutability,
                ident,
                ..
            })) => found.push(Binding {
                is_ref_mut: by_ref.is_some() && mutability.is_some(),
                ..binding(
                    ident.clone(),
                    mutability.filter(|_| by_ref.is_none()),
                    passing,
                    conditions(attributes),
                )
            }),
            // A field may have `#[cfg]`s of its own.
            Node::Pattern(Pat::Struct(fields)) => {
                for field in &fields.fields {
                    let attributes = [attributes, &field.attrs].concat();
                    found.extend(bound_by(&field.pat, &attributes, passing));
                }
                return Inside::Skip;
            }
            _ => {}
        }
        Inside::Enter
    });
    found
}

fn conditions(attributes: &[Attribute]) -> Vec<TokenStream> {
    let mut conditions = Vec::new();
    for attribute in attributes {
        conditions.extend(condition(&attribute.meta));
    }
    conditions
}

/// `cfg(P)` gives `P`, and `cfg_attr(P, cfg(Q))` gives `any(not(P), all(Q))`.
fn condition(attribute: &Meta) -> Option<TokenStream> {
    let list = attribute.require_list().ok()?;
    if list.path.is_ident("cfg") {
        return Some(list.tokens.clone());
    }
    let parts = list
        .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
        .ok()?;
    let (mut parts, mut inner) = (parts.iter(), Vec::new());
    let predicate = parts.next()?;
    for part in parts {
        inner.extend(condition(part));
    }
    (list.path.is_ident("cfg_attr") && !inner.is_empty())
        .then(|| quote!(any(not(#predicate), all(#(#inner),*))))
}
