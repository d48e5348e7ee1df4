//! The attribute's options, as written.

mod alternative;
pub(crate) mod grammar;
mod parse;

use std::time::Duration;

pub(crate) use alternative::Alternative;
use proc_macro2::{Ident, TokenStream};
use syn::{Expr, LitStr, Path};

#[derive(Default)]
pub(crate) struct Options {
    /// Every key with the tokens of its value, for pointing at them.
    written: Vec<(Ident, TokenStream)>,
    pub(crate) literals: grammar::Given,
    /// The policy options whose values are expressions.
    pub(crate) computed: Vec<(Ident, Expr)>,
    pub(crate) policy: Option<Expr>,
    pub(crate) timeout: Option<Value<Duration>>,
    pub(crate) on: Vec<Alternative>,
    pub(crate) except: Vec<Alternative>,
    pub(crate) when: Option<Expr>,
    pub(crate) until: Option<Expr>,
    pub(crate) breaker: Option<Value<LitStr>>,
    pub(crate) key: Option<Expr>,
    pub(crate) budget: Option<Value<LitStr>>,
    pub(crate) open_error: Option<Expr>,
    pub(crate) timeout_error: Option<Expr>,
    pub(crate) chaos_error: Option<Expr>,
    pub(crate) fallback: Option<Expr>,
    pub(crate) on_retry: Option<Expr>,
    pub(crate) attempt: Option<Ident>,
    pub(crate) clone: Vec<Ident>,
    pub(crate) keep: Vec<Ident>,
    pub(crate) nested: Option<Nested>,
    pub(crate) name: Option<Expr>,
    pub(crate) runtime: Option<Path>,
}

pub(crate) enum Value<T> {
    Literal(T),
    Computed(Expr),
}

#[derive(Clone, Copy)]
pub(crate) enum Nested {
    Inner,
    Outer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Backoff {
    Exponential,
    Constant,
    Linear,
    Fibonacci,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Jitter {
    None,
    Full,
    Equal,
    Decorrelated,
    Spread(f64, f64),
}

impl Jitter {
    fn spread(below: f64, above: f64) -> Self {
        Self::Spread(below, above)
    }
}

impl Options {
    /// The key and the value of an option, if it was given.
    pub(crate) fn written(&self, key: &str) -> Option<&(Ident, TokenStream)> {
        self.written.iter().find(|(written, _)| written == key)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.written(key).is_some()
    }

    pub(crate) fn has_literal_policy(&self) -> bool {
        self.policy.is_none() && self.computed.is_empty()
    }
}
