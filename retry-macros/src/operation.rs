//! What is retried, with no trace of where it was written. It is all that validation and expansion
//! look at.

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Token, Type};

use crate::cursor::Cursor;
use crate::options::Options;
use crate::tokens::{anywhere, is_punct, is_word, mentions, regroup, replace_self};

pub(crate) struct Operation {
    /// The block that makes one attempt.
    pub(crate) body: Group,
    pub(crate) is_async: bool,
    pub(crate) output: Output,
    /// The names that are in scope before the loop, in order. One name may come with several sets
    /// of `#[cfg]`s.
    pub(crate) bindings: Vec<Binding>,
    /// What follows the module's path in the default name. `None` for a closure, which has neither
    /// name nor signature.
    pub(crate) name: Option<String>,
    pub(crate) transaction: Option<Transaction>,
    /// Set for `resuming!`, whose body opens a stream.
    pub(crate) cursor: Option<Cursor>,
    /// The user's `self`, if [`Self::rename_receiver`] has replaced it.
    pub(crate) renamed_receiver: Option<Ident>,
}

pub(crate) struct Output {
    /// With `_` for each `impl Trait`.
    pub(crate) ty: Type,
    /// `ty` is an alias of a future, and the attempt gives its `Output`.
    pub(crate) is_future_alias: bool,
    pub(crate) is_option: bool,
    pub(crate) error: ErrorType,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ErrorType {
    /// A plain name, so `'static`.
    Owned,
    /// A parameter, or a type of one, that the signature bounds by `'static`.
    Static,
    /// It has parameters, or is one, or is an `impl Trait`.
    Generic,
    /// It shows a lifetime.
    Borrowing,
}

pub(crate) struct Binding {
    pub(crate) name: Ident,
    pub(crate) mutability: Option<Token![mut]>,
    /// It is a `ref mut` to a value that the function owns.
    pub(crate) is_ref_mut: bool,
    pub(crate) passing: Passing,
    pub(crate) is_receiver: bool,
    /// Its type is one that nothing can use up, such as `&str`.
    pub(crate) is_plain_data: bool,
    pub(crate) is_surely_copy: bool,
    /// Code before the body may be all that uses it.
    pub(crate) may_be_unused: bool,
    /// The predicates of `cfg` under which the name means this binding.
    pub(crate) conditions: Vec<TokenStream>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Passing {
    /// By value, which includes shared references.
    Value,
    /// `may_be_returned` if the result may hold a borrow of what it points to.
    MutableReference { may_be_returned: bool },
    /// Not an argument: a `let` before the function's final async block.
    Local,
    /// A name from around a closure.
    Captured,
}

/// The operation's `body` is the steps and this together, so that its arguments are checked in
/// both.
pub(crate) struct Transaction {
    pub(crate) written_body: Group,
}

impl Operation {
    pub(crate) fn draws_key(&self, options: &Options) -> bool {
        options
            .attempt
            .as_ref()
            .is_some_and(|attempt| self.calls_on(attempt, "idempotency_key"))
    }

    pub(crate) fn bindings_of(&self, name: &Ident) -> impl Iterator<Item = &Binding> + Clone {
        self.bindings
            .iter()
            .filter(move |binding| binding.name == *name)
    }

    /// Whether the body has a call of a method with this name.
    pub(crate) fn calls(&self, method: &str) -> bool {
        anywhere(
            self.body.stream(),
            &|rest| matches!(rest, [dot, name, ..] if is_punct(dot, '.') && is_word(name, method)),
        )
    }

    /// Whether the body has `receiver.method`.
    pub(crate) fn calls_on(&self, receiver: &Ident, method: &str) -> bool {
        let receiver = receiver.to_string();
        anywhere(
            self.body.stream(),
            &|rest| matches!(rest, [value, dot, name, ..] if is_word(value, &receiver) && is_punct(dot, '.') && is_word(name, method)),
        )
    }

    pub(crate) fn receiver(&self) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.is_receiver)
    }

    /// An option's tokens for use in the body, where `#[async_trait]` or [`Self::rename_receiver`]
    /// has renamed `self`.
    pub(crate) fn as_in_body(&self, tokens: &impl ToTokens) -> TokenStream {
        match self.receiver() {
            Some(receiver) if receiver.name != "self" => {
                replace_self(tokens.to_token_stream(), &receiver.name)
            }
            _ => tokens.to_token_stream(),
        }
    }

    /// Whether the value outlives the call, which then holds it to put it back if the call is
    /// dropped.
    pub(crate) fn lends(&self, binding: &Binding) -> bool {
        binding.is_mutable_reference() || binding.passing == Passing::Captured && self.is_async
    }

    /// Each attempt borrows a restored value anew under its name, and `self` cannot be bound anew.
    pub(crate) fn rename_receiver(&mut self, options: &Options) {
        let is_restored = options.restore.iter().any(|place| place.root == "self");
        let Some(original) = self
            .receiver()
            .filter(|it| is_restored && it.name == "self" && self.lends(it))
        else {
            return;
        };
        let (original, name) = (
            original.name.clone(),
            Ident::new("__self", Span::mixed_site()),
        );
        let bodies = self
            .transaction
            .iter_mut()
            .map(|transaction| &mut transaction.written_body);
        for body in bodies.chain([&mut self.body]) {
            *body = regroup(body, replace_self(body.stream(), &name));
        }
        for receiver in self
            .bindings
            .iter_mut()
            .filter(|binding| binding.is_receiver)
        {
            receiver.name = name.clone();
        }
        self.renamed_receiver = Some(original);
    }

    pub(crate) fn uses(&self, binding: &Binding) -> bool {
        mentions(self.body.stream(), &binding.name.to_string())
    }
}

impl Binding {
    pub(crate) fn cfgs(&self) -> TokenStream {
        let conditions = &self.conditions;
        quote!(#(#[cfg(#conditions)])*)
    }

    pub(crate) fn is_mutable_reference(&self) -> bool {
        matches!(self.passing, Passing::MutableReference { .. })
    }
}
