//! Finds the state that a failed attempt may use up, and that no option declares.
//!
//! What the body's text shows becomes a [`Trap`]. What only a type can tell becomes a [`Probe`], for the compiler.

mod place;
mod uses;

pub(crate) use place::Place;
use place::Way;
use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{Error, Result};
pub(crate) use uses::Access;
use uses::Uses;

use crate::operation::{Binding, Operation, Passing};
use crate::options::Options;
use crate::tokens::mentions;
use crate::trap::Trap;

#[derive(Default)]
pub(crate) struct Undeclared {
    pub(crate) traps: Vec<Trap>,
    pub(crate) probes: Vec<Probe>,
    /// Arguments that every attempt can have only if they are `Copy`.
    pub(crate) moved: Vec<(Ident, TokenStream)>,
}

pub(crate) struct Probe {
    pub(crate) name: Ident,
    /// `None` if it is in `clone(…)`.
    pub(crate) access: Option<Access>,
    pub(crate) cfgs: TokenStream,
}

fn is_among(name: &Ident, names: &str) -> bool {
    names.split(' ').any(|known| name == known)
}

pub(crate) fn find(options: &Options, operation: &Operation) -> Result<Undeclared> {
    let known = Vec::from_iter(operation.bindings.iter().map(|binding| &binding.name));
    let uses = Uses::of(&operation.body, &known);
    let parameters = options.attempt.iter().chain(operation.cursor.iter().flat_map(|cursor| &cursor.names));
    let is_parameter = |name: &Ident| parameters.clone().any(|parameter| parameter == name);
    // One mistake is one error, so a name that has a trap gets nothing more.
    let (mut traps, mut trapped) = (Vec::new(), Vec::new());
    for binding in &operation.bindings {
        if let Some(trap) = changed_binding(options, operation, binding)? {
            traps.push(trap);
            trapped.push(Place::whole(&binding.name));
        }
    }
    let drains = uses.drains.into_iter().map(|drain| (drain, drained as fn(&Place) -> String));
    for ((mut place, span), advice) in drains.chain(uses.reads.into_iter().map(|read| (read, read_to_end as _))) {
        let binding = operation.bindings_of(&place.root).last();
        if binding.is_some_and(|binding| binding.is_receiver) {
            place.root = Ident::new("self", place.root.span());
        }
        let outlives_attempt = binding.map_or(operation.name.is_none() && !is_parameter(&place.root), |it| {
            it.is_receiver || it.passing != Passing::Value
        });
        // Every copy of a handle leads to what is behind its lock.
        let is_undeclared = match place.way {
            Way::Locked => !options.keep.iter().any(|kept| kept.contains(&place)),
            _ => outlives_attempt && !options.declares(&place),
        };
        if is_undeclared && !trapped.iter().any(|known| known.contains(&place)) {
            traps.push(Trap::new(span, &advice(&place)));
            trapped.push(place);
        }
    }

    let access_of = |name: &Ident| uses.accesses.iter().find(|(used, _)| used == name).map(|(_, access)| *access);
    let mut probes = Vec::new();
    for binding @ Binding { name, .. } in operation.bindings.iter().filter(|it| !it.is_receiver && !it.is_plain_data) {
        let (access, name) = match options.clone.iter().find(|listed| *listed == name) {
            Some(listed) => (None, listed),
            None if options.declares(&Place::whole(name)) => continue,
            None if binding.is_mutable_reference() && operation.uses(binding) => (Some(Access::Exclusive), name),
            None if access_of(name) == Some(Access::Exclusive) => (Some(Access::Passed), name),
            None if access_of(name).is_some() => (access_of(name), name),
            None => continue,
        };
        probes.push(Probe { name: name.clone(), access, cfgs: binding.cfgs() });
    }
    if operation.name.is_none() {
        for (name, access) in uses.accesses.iter().filter(|(name, _)| name != "self" && !is_parameter(name)) {
            if !options.declares(&Place::whole(name)) {
                probes.push(Probe { name: name.clone(), access: Some(*access), cfgs: TokenStream::new() });
            }
        }
    }
    probes.retain(|probe| !trapped.contains(&Place::whole(&probe.name)));
    let may_be_consumed = |it: &&Binding| {
        let is_latest = operation.bindings_of(&it.name).last().is_some_and(|latest| std::ptr::eq(latest, *it));
        it.passing == Passing::Value
            && !it.is_receiver
            && !it.is_surely_copy
            && !options.clone.contains(&it.name)
            && is_latest
    };
    let first_move = |it: &Binding| Some((uses.moves.iter().find(|name| **name == it.name)?.clone(), it.cfgs()));
    let moved = operation.bindings.iter().filter(may_be_consumed).filter_map(first_move).collect();
    Ok(Undeclared { traps, probes, moved })
}

fn drained(place: &Place) -> String {
    let restore = match place.fields.is_empty() && place.root != "self" && place.way == Way::Direct {
        true => format!(", or `restore({place})` to have it put back"),
        false => String::new(),
    };
    format!(
        "a failed attempt would lose what this takes out of `{place}`; read it, and clear what was read as the last \
         step, as `drain(..count);` does; or add `keep({place})` if a retry should go on with what is left{restore}"
    )
}

fn read_to_end(place: &Place) -> String {
    format!(
        "a retry would find `{place}` at its end, and read nothing; rewind it first, or read it before the retries \
         begin; or add `keep({place})` if a retry should go on from there"
    )
}

/// A `mut` name whose changes would carry over to the next attempt unnoticed.
fn changed_binding(options: &Options, operation: &Operation, binding: &Binding) -> Result<Option<Trap>> {
    let Binding { name, mutability, .. } = binding;
    let is_signal = options.shutdown.iter().any(|signal| mentions(signal.to_token_stream(), &name.to_string()));
    let is_mutable = (mutability.is_some() || binding.is_ref_mut) && !binding.is_receiver;
    if !is_mutable || options.declares(&Place::whole(name)) || is_signal && !operation.uses(binding) {
        return Ok(None);
    }
    let fix = match options.has("hedge") {
        true => format!("with `hedge`, two attempts run at once, so each needs its own `{name}`; add `clone({name})`"),
        false => carried_over(binding),
    };
    // A `#[cfg]` may choose another binding of this name, and only a trap can stand under one.
    let is_latest = operation.bindings_of(name).last().is_some_and(|latest| std::ptr::eq(latest, binding));
    let is_used = operation.uses(binding);
    if is_latest && mutability.is_some() && binding.passing == Passing::Value && (is_used || !binding.may_be_unused) {
        return Err(Error::new_spanned(quote::quote!(#mutability #name), fix));
    }
    Ok(is_used.then(|| Trap { span: name.span(), fix, cfgs: binding.cfgs() }))
}

fn carried_over(Binding { name, passing, .. }: &Binding) -> String {
    match passing {
        Passing::MutableReference { .. } => format!(
            "a retry would see where the failed attempt left `{name}`; add `restore({name})` to put a reader or a \
             collection back, or `keep({name})` to carry on; for a slice, move its `mut` to a `let mut {name} = &mut \
             *{name};` in the body"
        ),
        Passing::Local => format!(
            "if an attempt changes `{name}`, the retry sees that; add `keep({name})` to carry the changes over, or \
             `clone({name})` to start each attempt from a copy; if none changes it, write `let {name} = {name};` \
             before the async block"
        ),
        Passing::Value | Passing::Captured => format!(
            "a retry would see what the failed attempt did to `{name}`; add `clone({name})` to start each attempt \
             from the original, `restore({name})` to put a reader back, or `keep({name})` to carry the changes over"
        ),
    }
}
