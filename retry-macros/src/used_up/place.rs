use std::fmt;

use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, Member, Result, Token, UnOp};

/// A name, with the fields that lead from it to a value: `self.pending`.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) root: Ident,
    pub(crate) fields: Vec<Member>,
    pub(super) way: Way,
}

/// How the body gets from the name to the value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Way {
    Direct,
    /// By `clone()`, which only leads to the same value if a lock follows.
    Cloned,
    Locked,
}

/// Methods that lead to what a lock or a cell holds.
const LOCKS: &str = "blocking_lock blocking_write borrow_mut lock try_lock write";
const ACCESSORS: &str =
    "as_deref_mut as_mut expect get_mut iter_mut map_err ok_or ok_or_else unwrap unwrap_or_else values_mut";

impl Place {
    pub(crate) fn whole(root: &Ident) -> Self {
        Self { root: root.clone(), fields: Vec::new(), way: Way::Direct }
    }

    /// The place that `expr` stands for, or reaches through a lock.
    pub(super) fn of(expr: &Expr) -> Option<Self> {
        match expr {
            Expr::Path(path) => path.path.get_ident().map(Self::whole),
            Expr::Field(field) => {
                let mut place = Self::of(&field.base)?;
                place.fields.push(field.member.clone());
                Some(place)
            }
            Expr::MethodCall(call) if super::is_among(&call.method, ACCESSORS) => Self::of(&call.receiver),
            Expr::MethodCall(call) if super::is_among(&call.method, LOCKS) => {
                Some(Self { way: Way::Locked, ..Self::of(&call.receiver)? })
            }
            Expr::MethodCall(call) if call.method == "clone" => {
                Some(Self { way: Way::Cloned, ..Self::of(&call.receiver)? })
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => Self::of(&unary.expr),
            Expr::Reference(reference) => Self::of(&reference.expr),
            Expr::Await(awaited) => Self::of(&awaited.base),
            Expr::Group(group) => Self::of(&group.expr),
            Expr::Index(index) => Self::of(&index.expr),
            Expr::Paren(paren) => Self::of(&paren.expr),
            Expr::Try(tried) => Self::of(&tried.expr),
            _ => None,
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
            place.fields.push(input.parse()?);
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
