//! The attribute's options, as written.

pub(crate) mod alternative;
mod expression;
pub(crate) mod grammar;
mod parse;
mod policy_words;
mod step;
mod table;

use std::time::Duration;

pub(crate) use alternative::Alternative;
pub(crate) use expression::expression;
pub(crate) use grammar::Given;
use policy_words::clock_or_iso_duration;
pub(crate) use policy_words::{Backoff, Jitter};
use proc_macro2::{Ident, TokenStream};
pub(crate) use step::Step;
use syn::{Expr, ExprLit, Lit, LitStr, Path};
pub(crate) use table::{Kind, OPTIONS, Spec, WITHOUT_STD};

use crate::used_up::Place;

#[derive(Default)]
pub(crate) struct Options {
    /// Every key with the tokens of its value, for pointing at them.
    written: Vec<(Ident, TokenStream)>,
    specs: Vec<&'static Spec>,
    pub(crate) literals: Given,
    /// The policy options whose values are expressions.
    pub(crate) computed: Vec<(Ident, Expr)>,
    pub(crate) policy: Option<Expr>,
    pub(crate) timeout: Option<Value<Duration>>,
    pub(crate) on: Vec<Alternative>,
    pub(crate) except: Vec<Alternative>,
    pub(crate) hooks: Vec<(&'static Spec, Expr)>,
    pub(crate) guards: Vec<(&'static Spec, Value<LitStr>)>,
    pub(crate) key: Option<Expr>,
    pub(crate) limiter_key: Option<Expr>,
    pub(crate) cost: Option<Value<u64>>,
    pub(crate) priority: Option<Expr>,
    pub(crate) hedge: Option<Value<Hedge>>,
    pub(crate) attempt: Option<Ident>,
    pub(crate) clone: Vec<Ident>,
    pub(crate) keep: Vec<Place>,
    pub(crate) restore: Vec<Place>,
    pub(crate) nested: Option<Nested>,
    pub(crate) name: Option<Expr>,
    pub(crate) own_backoff: Option<Expr>,
    pub(crate) clamps_long_hint: Option<bool>,
    pub(crate) shutdown: Option<Expr>,
    pub(crate) warn_after: Option<Value<u32>>,
    pub(crate) seed: Option<Expr>,
    pub(crate) is_quiet: bool,
    pub(crate) idempotent: Option<Expr>,
    /// `None` if `worker` is not written.
    pub(crate) is_worker: Option<bool>,
    pub(crate) is_endless: bool,
    pub(crate) transaction: Vec<Step>,
    /// Whether it commits, and so retries for the calls inside.
    pub(crate) is_transaction: bool,
    pub(crate) runtime: Option<Path>,
}

pub(crate) enum Value<T> {
    Literal(T),
    Computed(Expr),
}

#[derive(Clone, Copy)]
pub(crate) enum Hedge {
    Delay(Duration),
    Quantile(f64),
}

#[derive(Clone, Copy)]
pub(crate) enum Nested {
    Inner,
    Outer,
}

impl Options {
    /// The key and the value of an option, if it was given.
    pub(crate) fn written(&self, key: &str) -> Option<&(Ident, TokenStream)> {
        self.written.iter().find(|(written, _)| written == key)
    }

    fn note_written(&mut self, key: Ident, value: TokenStream) {
        let name = key.to_string();
        self.specs = OPTIONS
            .iter()
            .filter(|spec| spec.key == name || self.has(spec.key))
            .collect();
        self.written.push((key, value));
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.specs.iter().any(|spec| spec.key == key)
    }

    /// Whether `clone`, `keep` or `restore` says what becomes of this between attempts.
    pub(crate) fn declares(&self, place: &Place) -> bool {
        self.clone.contains(&place.root)
            || self
                .restore
                .iter()
                .chain(&self.keep)
                .any(|listed| listed.contains(place))
    }

    pub(crate) fn hook(&self, key: &str) -> Option<&Expr> {
        self.hooks
            .iter()
            .find(|(spec, _)| spec.key == key)
            .map(|(_, hook)| hook)
    }

    /// The rows of the table whose options were given.
    pub(crate) fn specs(&self) -> impl Iterator<Item = &'static Spec> {
        self.specs.iter().copied()
    }

    /// Whether the call needs the guard `TimeLimits`.
    pub(crate) fn are_timed(&self) -> bool {
        self.specs().any(|spec| spec.is_timed)
    }

    /// Whether it has the defaults of a worker or of an endless stream.
    pub(crate) fn is_long_lived(&self) -> bool {
        self.is_worker == Some(true) || self.is_endless
    }

    /// Whether `idempotent` is written, as anything but `false`.
    pub(crate) fn may_be_idempotent(&self) -> bool {
        let is_false = |value: &Expr| matches!(value, Expr::Lit(ExprLit { lit: Lit::Bool(flag), .. }) if !flag.value);
        self.idempotent
            .as_ref()
            .is_some_and(|value| !is_false(value))
    }

    /// The key, the type and the name of each guard that is named with a literal.
    pub(crate) fn named_guards(
        &self,
    ) -> impl Iterator<Item = (&'static str, &'static str, &LitStr)> {
        self.guards
            .iter()
            .filter_map(|(spec, value)| match (spec.kind, value) {
                (Kind::Guard(guard), Value::Literal(name)) => Some((spec.key, guard, name)),
                _ => None,
            })
    }

    /// The name, unless a `static` can surely hold it.
    pub(crate) fn computed_name(&self) -> Option<&Expr> {
        let is_constant = |name: &Ident| !name.to_string().contains(char::is_lowercase);
        self.name.as_ref().filter(|name| match name {
            Expr::Lit(_) => false,
            Expr::Path(path) => !path.path.get_ident().is_some_and(is_constant),
            Expr::Macro(call) => !["concat", "env", "module_path"]
                .iter()
                .any(|name| call.mac.path.is_ident(name)),
            _ => true,
        })
    }

    /// Takes the parameter of a closure in place of the option `attempt`.
    pub(crate) fn bind_attempt(&mut self, name: Ident) {
        self.note_written(Ident::new("attempt", name.span()), TokenStream::new());
        self.attempt = Some(name);
    }

    pub(crate) fn has_literal_policy(&self) -> bool {
        self.policy.is_none() && self.computed.is_empty()
    }
}
