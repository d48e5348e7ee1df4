//! Finds the state that a failed attempt may use up, and that no option declares.
//!
//! What the body's text shows becomes a [`Trap`]. What only a type can tell becomes a [`Probe`],
//! for the compiler. The rules are the same for an argument, for a name that a block captures, and
//! for a field of either.

mod access;
mod advice;
mod flow;
mod methods;
mod names;
mod place;
pub(crate) mod syntax;
mod uses;

pub(crate) use access::Access;
use flow::{Change, Use};
pub(crate) use place::Place;
use place::Way;
use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{Error, Result};
use uses::Uses;

use crate::operation::{Binding, Operation, Passing};
use crate::options::Options;
use crate::tokens::mentions;
use crate::transaction::calls_commit;
use crate::trap::Trap;

#[derive(Default)]
pub(crate) struct Undeclared {
    pub(crate) traps: Vec<Trap>,
    pub(crate) probes: Vec<Probe>,
    /// Arguments that every attempt can have only if they are `Copy`.
    pub(crate) moved: Vec<(Ident, TokenStream)>,
}

pub(crate) struct Probe {
    /// As the body names it.
    pub(crate) place: Place,
    /// `None` if it is in `clone(…)`.
    pub(crate) access: Option<Access>,
    pub(crate) span: Span,
    pub(crate) cfgs: TokenStream,
}

pub(crate) fn find(options: &Options, operation: &Operation) -> Result<Undeclared> {
    let known = Vec::from_iter(operation.bindings.iter().map(|binding| &binding.name));
    let rejects_values = ["hedge", "retry_ok", "until"]
        .iter()
        .any(|key| options.has(key));
    let can_fail_after_body =
        rejects_values || operation.transaction.is_some() || operation.cursor.is_some();
    let uses = Uses::of(&operation.body, &known, can_fail_after_body);

    let mut finder = Finder {
        options,
        operation,
        trapped: Vec::new(),
        found: Undeclared::default(),
    };
    for binding in &operation.bindings {
        if let Some(trap) = changed_binding(options, operation, binding)? {
            finder.found.traps.push(trap);
            finder.trapped.push(Place::whole(&binding.name));
        }
    }
    for found in &uses.exposed {
        finder.trap(found);
    }
    finder.probe_clones();
    for found in &uses.exposed {
        finder.probe(found);
    }
    Ok(Undeclared {
        moved: moved(options, operation, &uses.moves),
        ..finder.found
    })
}

struct Finder<'a> {
    options: &'a Options,
    operation: &'a Operation,
    /// One mistake is one error, so a place that has a trap gets nothing more.
    trapped: Vec<Place>,
    found: Undeclared,
}

impl Finder<'_> {
    fn trap(
        &mut self,
        Use {
            place,
            change,
            span,
            is_in_loop,
        }: &Use,
    ) {
        let binding = self.operation.bindings_of(&place.root).last();
        let outlives_attempt = binding.map_or(self.is_captured(&place.root), |it| {
            it.is_receiver || it.passing != Passing::Value
        });
        let is_in_transaction = self.operation.transaction.is_some();
        let root = self.as_in_options(place).root;
        let is_partly_restored = self
            .options
            .restore
            .iter()
            .any(|restored| restored.root == root && !restored.fields.is_empty());
        let matters = match change {
            // Every copy of a handle leads to what is behind its lock.
            Change::Drain | Change::ReadToEnd | Change::Write => {
                outlives_attempt || place.way == Way::Locked
            }
            // A shared list that is no part of anything is mostly a record of the attempts.
            Change::Append if place.fields.is_empty() => {
                binding.is_some_and(|it| it.is_mutable_reference() && !it.is_receiver)
            }
            // A cursor that `restore` leaves alone would be out of step with the items that it puts
            // back.
            Change::Assignment | Change::Arithmetic if is_partly_restored && *is_in_loop => true,
            Change::Assignment => outlives_attempt && is_in_transaction && !place.fields.is_empty(),
            Change::Arithmetic => {
                (outlives_attempt || place.way == Way::Locked)
                    && (is_in_transaction || calls_commit(self.operation.body.stream()))
            }
            Change::InsertAfterLookUp => {
                is_in_transaction && (outlives_attempt || place.way == Way::Locked)
            }
            Change::Append | Change::TestedInsert | Change::Access(_) => outlives_attempt,
        };
        let place = self.as_in_options(place);
        if !matters || self.is_settled(&place) {
            return;
        }
        if let Some(advice) =
            advice::for_change(*change, &place, is_in_transaction || !is_partly_restored)
        {
            self.found.traps.push(Trap::new(*span, &advice));
            self.trapped.push(place);
        }
    }

    fn probe_clones(&mut self) {
        for listed in &self.options.clone {
            for binding in self
                .operation
                .bindings_of(listed)
                .filter(|binding| !binding.is_plain_data)
            {
                let place = Place::whole(listed);
                if !self.trapped.contains(&place) {
                    self.found.probes.push(Probe {
                        place,
                        access: None,
                        span: listed.span(),
                        cfgs: binding.cfgs(),
                    });
                }
            }
        }
    }

    fn probe(
        &mut self,
        Use {
            place,
            change,
            span,
            ..
        }: &Use,
    ) {
        let &Change::Access(access) = change else {
            return;
        };
        if self.is_settled(&self.as_in_options(place)) {
            return;
        }
        let is_whole = place.fields.is_empty();
        if self.is_captured(&place.root)
            && access != Access::Mentioned
            && (!is_whole || place.root != "self")
        {
            self.add_probe(place, access, *span, TokenStream::new());
        }
        for binding in self.operation.bindings_of(&place.root) {
            let access = match access {
                _ if is_whole && (binding.is_receiver || binding.is_plain_data) => continue,
                Access::Mentioned | Access::Passed | Access::Iterated
                    if is_whole && binding.is_mutable_reference() =>
                {
                    Access::Exclusive
                }
                Access::Iterated | Access::Exclusive | Access::Resized
                    if is_whole && !binding.is_mutable_reference() =>
                {
                    Access::Passed
                }
                Access::Mentioned => continue,
                access => access,
            };
            self.add_probe(
                place,
                access,
                if is_whole { binding.name.span() } else { *span },
                binding.cfgs(),
            );
        }
    }

    /// A place has one probe, for the most that is asked of it.
    fn add_probe(&mut self, place: &Place, access: Access, span: Span, cfgs: TokenStream) {
        let probe = Probe {
            place: place.clone(),
            access: Some(access),
            span,
            cfgs,
        };
        let is_same = |known: &&mut Probe| {
            known.place == probe.place && known.cfgs.to_string() == probe.cfgs.to_string()
        };
        match self.found.probes.iter_mut().find(is_same) {
            Some(known) if known.access < probe.access => *known = probe,
            Some(_) => {}
            None => self.found.probes.push(probe),
        }
    }

    /// Whether it is declared, or has its error.
    fn is_settled(&self, place: &Place) -> bool {
        let is_declared = match place.way {
            Way::Locked => self.options.keep.iter().any(|kept| kept.contains(place)),
            _ => self.options.declares(place),
        };
        is_declared || self.trapped.iter().any(|trapped| trapped.contains(place))
    }

    /// Whether it comes from around a block, and no option has named it.
    fn is_captured(&self, name: &Ident) -> bool {
        let mut parameters = self.options.attempt.iter().chain(
            self.operation
                .cursor
                .iter()
                .flat_map(|cursor| &cursor.names),
        );
        self.operation.name.is_none()
            && self.operation.bindings_of(name).next().is_none()
            && !parameters.any(|it| it == name)
    }

    /// Options say `self`, also where `#[async_trait]` has renamed it in the body.
    fn as_in_options(&self, place: &Place) -> Place {
        match self
            .operation
            .bindings_of(&place.root)
            .any(|binding| binding.is_receiver)
        {
            true => place.with_root(&Ident::new("self", place.root.span())),
            false => place.clone(),
        }
    }
}

fn moved(options: &Options, operation: &Operation, moves: &[Ident]) -> Vec<(Ident, TokenStream)> {
    let may_be_consumed = |it: &&Binding| {
        let is_latest = operation
            .bindings_of(&it.name)
            .last()
            .is_some_and(|latest| std::ptr::eq(latest, *it));
        it.passing == Passing::Value
            && !it.is_receiver
            && !it.is_surely_copy
            && !options.clone.contains(&it.name)
            && is_latest
    };
    let first_move = |it: &Binding| {
        Some((
            moves.iter().find(|name| **name == it.name)?.clone(),
            it.cfgs(),
        ))
    };
    operation
        .bindings
        .iter()
        .filter(may_be_consumed)
        .filter_map(first_move)
        .collect()
}

/// A `mut` name whose changes would carry over to the next attempt unnoticed.
fn changed_binding(
    options: &Options,
    operation: &Operation,
    binding: &Binding,
) -> Result<Option<Trap>> {
    let Binding {
        name, mutability, ..
    } = binding;
    let is_signal = options
        .shutdown
        .iter()
        .any(|signal| mentions(signal.to_token_stream(), &name.to_string()));
    let is_mutable = (mutability.is_some() || binding.is_ref_mut) && !binding.is_receiver;
    if !is_mutable || options.declares(&Place::whole(name)) || is_signal && !operation.uses(binding)
    {
        return Ok(None);
    }
    let fix = match options.has("hedge") {
        true => format!(
            "with `hedge`, two attempts run at once, so each needs its own `{name}`; add \
             `clone({name})`"
        ),
        false => advice::for_mutable(binding),
    };
    // A `#[cfg]` may choose another binding of this name, and only a trap can stand under one.
    let is_latest = operation
        .bindings_of(name)
        .last()
        .is_some_and(|latest| std::ptr::eq(latest, binding));
    let is_used = operation.uses(binding);
    if is_latest
        && mutability.is_some()
        && binding.passing == Passing::Value
        && (is_used || !binding.may_be_unused)
    {
        return Err(Error::new_spanned(quote::quote!(#mutability #name), fix));
    }
    Ok(is_used.then(|| Trap {
        span: name.span(),
        fix,
        cfgs: binding.cfgs(),
    }))
}
