//! The names that the body binds itself, and the outer places that some of them stand for.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use syn::{Expr, Pat, PatIdent};

use super::place::{Place, Way};
use crate::tokens::{as_group, is_punct, starts_upper};
use crate::walk::names_in;

#[derive(Default)]
pub(super) struct Names<'a> {
    /// The arguments, and whatever else is known to be bound around the body.
    pub(super) known: &'a [&'a Ident],
    /// The body's own names, innermost last, each with the outer place that it is another name
    /// for.
    pub(super) bound: Vec<(Ident, Option<Place>)>,
    /// Inside an unknown macro or under a `#[cfg]`, a name or a field need not exist.
    pub(super) is_uncertain: bool,
    /// An unknown macro may have bound a known name anew.
    pub(super) follows_unknown_macro: bool,
}

impl Names<'_> {
    /// The place outside the body that `expr` stands for, or reaches into.
    pub(super) fn outer_place(&self, expr: &Expr) -> Option<Place> {
        let written = Place::of(expr)?;
        let place = match self.bound.iter().rfind(|(name, _)| *name == written.root) {
            Some((_, alias)) => alias.clone()?.join(&written),
            None if written.root == "self" || self.known.contains(&&written.root) => written,
            None if self.is_uncertain
                || starts_upper(&written.root) && written.way != Way::Locked =>
            {
                return None;
            }
            None => written,
        };
        let may_lack_fields =
            self.is_uncertain || self.follows_unknown_macro && place.root != "self";
        Some(if may_lack_fields && !place.fields.is_empty() {
            place.then(Way::Indirect)
        } else {
            place
        })
    }

    /// The name that `expr` is, if it is not one of the body's own.
    pub(super) fn outer_name<'e>(&self, expr: &'e Expr) -> Option<&'e Ident> {
        let name = if let Expr::Path(path) = expr {
            path.path.get_ident()
        } else {
            None
        };
        name.filter(|name| self.bound.iter().all(|(bound, _)| bound != *name))
    }

    /// The place that a pattern for `value` gives other names to. A field's value would be a copy.
    pub(super) fn alias(&self, value: &Expr) -> Option<Place> {
        self.outer_place(value)
            .filter(|_| !matches!(value, Expr::Field(_) | Expr::Unary(_)))
    }

    pub(super) fn bind(&mut self, pattern: &Pat, alias: Option<Place>) {
        match (pattern, alias) {
            (
                Pat::Ident(PatIdent {
                    ident,
                    subpat: None,
                    ..
                }),
                alias,
            ) => self.bound.push((ident.clone(), alias)),
            (Pat::Type(typed), alias) => self.bind(&typed.pat, alias),
            (Pat::TupleStruct(wrapped), Some(alias)) if wrapped.elems.len() == 1 => {
                self.bind(&wrapped.elems[0], Some(alias.then(Way::Indirect)));
            }
            (Pat::Struct(parts), Some(alias)) => {
                // Under any other name, it may be a variant of an enum, whose fields cannot be
                // named from outside.
                let alias = if parts.path.is_ident("Self") {
                    alias
                } else {
                    alias.then(Way::Indirect)
                };
                for part in &parts.fields {
                    let alias = if part.attrs.is_empty() {
                        alias.clone()
                    } else {
                        alias.clone().then(Way::Indirect)
                    };
                    self.bind(&part.pat, Some(alias.field(&part.member)));
                }
            }
            _ => self.bind_plainly(pattern),
        }
    }

    /// None of its names stands for a tracked value.
    pub(super) fn bind_plainly(&mut self, pattern: &Pat) {
        names_in(pattern, &mut |name| self.bound.push((name.clone(), None)));
    }

    /// The names of `select!` are those in the patterns before each `=`.
    pub(super) fn bind_branches(&mut self, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        for branch in tokens
            .split(|token| is_punct(token, ',') || as_group(token, Delimiter::Brace).is_some())
        {
            let pattern = branch.iter().take_while(|token| !is_punct(token, '='));
            self.bind_every_word(pattern.cloned().collect());
        }
    }

    pub(super) fn bind_every_word(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => self.bind_every_word(group.stream()),
                TokenTree::Ident(word) if word != "self" && !self.known.contains(&&word) => {
                    self.bound.push((word, None))
                }
                _ => {}
            }
        }
    }
}
