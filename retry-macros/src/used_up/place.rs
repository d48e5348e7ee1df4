//! A name, and the way from it to a value.

use std::fmt;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, Member, Result, Token, UnOp};

use super::methods::{ACCESSORS, LOCKS, is_among};

/// A name, with the fields that lead from it to a value: `self.pending`.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) root: Ident,
    pub(crate) fields: Vec<Member>,
    pub(super) way: Way,
    /// How many of the fields come before the way stops being direct.
    direct_fields: usize,
}

/// How the body gets from the name to the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// By fields alone, so that generated code can name the value too.
    Direct,
    /// By an index, a pattern or a method such as `as_mut()`.
    Indirect,
    /// By `clone()`, which only leads to the same value if a lock follows.
    Cloned,
    Locked,
}

impl Place {
    pub(crate) fn whole(root: &Ident) -> Self {
        Self {
            root: root.clone(),
            fields: Vec::new(),
            way: Way::Direct,
            direct_fields: 0,
        }
    }

    /// The place that `expr` stands for, or reaches into.
    pub(super) fn of(expr: &Expr) -> Option<Self> {
        let (inner, way) = match expr {
            Expr::Path(path) => return path.path.get_ident().map(Self::whole),
            Expr::Field(field) => return Some(Self::of(&field.base)?.field(&field.member)),
            Expr::MethodCall(call) if is_among(&call.method, ACCESSORS) => {
                (&call.receiver, Way::Indirect)
            }
            Expr::MethodCall(call) if is_among(&call.method, LOCKS) && call.args.is_empty() => {
                (&call.receiver, Way::Locked)
            }
            Expr::MethodCall(call) if call.method == "clone" => (&call.receiver, Way::Cloned),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => (&unary.expr, Way::Direct),
            Expr::Reference(reference) => (&reference.expr, Way::Direct),
            Expr::Group(group) => (&group.expr, Way::Direct),
            Expr::Paren(paren) => (&paren.expr, Way::Direct),
            Expr::Await(awaited) => (&awaited.base, Way::Indirect),
            Expr::Index(index) => (&index.expr, Way::Indirect),
            Expr::Try(tried) => (&tried.expr, Way::Indirect),
            _ => return None,
        };
        Some(Self::of(inner)?.then(way))
    }

    pub(super) fn field(mut self, member: &Member) -> Self {
        self.direct_fields += usize::from(self.way == Way::Direct);
        self.fields.push(member.clone());
        self
    }

    /// Goes one step further. What is behind a lock, or in a copy, stays there.
    pub(super) fn then(mut self, step: Way) -> Self {
        if self.way == Way::Direct || matches!(step, Way::Cloned | Way::Locked) {
            self.way = step;
        }
        self
    }

    /// Goes on as `rest` does from its root, which is another name for this place.
    pub(super) fn join(self, rest: &Self) -> Self {
        let (direct, others) = rest.fields.split_at(rest.direct_fields);
        let place = direct.iter().fold(self, Self::field).then(rest.way);
        others.iter().fold(place, Self::field)
    }

    /// As much of it as generated code can name.
    pub(super) fn direct_part(&self) -> Self {
        self.fields[..self.direct_fields]
            .iter()
            .fold(Self::whole(&self.root), Self::field)
    }

    pub(crate) fn with_root(&self, root: &Ident) -> Self {
        Self {
            root: root.clone(),
            ..self.clone()
        }
    }

    pub(crate) fn contains(&self, other: &Self) -> bool {
        self.root == other.root && other.fields.starts_with(&self.fields)
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.root == other.root && self.fields == other.fields
    }
}

impl Parse for Place {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut place = Self::whole(&Ident::parse_any(input)?);
        while input.parse::<Option<Token![.]>>()?.is_some() {
            place = place.field(&input.parse()?);
        }
        Ok(place)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.root)?;
        self.fields.iter().try_for_each(|field| match field {
            Member::Named(name) => write!(f, ".{name}"),
            Member::Unnamed(index) => write!(f, ".{}", index.index),
        })
    }
}

impl ToTokens for Place {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { root, fields, .. } = self;
        tokens.extend(quote!(#root #(.#fields)*));
    }
}
