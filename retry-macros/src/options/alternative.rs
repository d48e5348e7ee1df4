//! The alternatives of `on` and `except`.

use proc_macro2::{Delimiter, Ident, TokenTree};
use syn::parse::ParseStream;
use syn::parse::discouraged::Speculative;
use syn::{Error, Expr, Lit, Pat, PatIdent, Result, Token, Type, TypePath};

use crate::tokens::{as_group, is_word, starts_upper};
use crate::walk::names_in;

pub(crate) enum Alternative {
    /// `io::Error`, or a class.
    Type(TypePath),
    /// `DbError::Busy`, whatever its fields, or an io kind.
    Variant(TypePath),
    Pattern {
        pattern: Box<Pat>,
        guard: Option<Expr>,
        /// Upper-case names, which must be constants. A misspelt one would bind, and match
        /// everything.
        constants: Vec<Ident>,
    },
}

pub(crate) fn parse_all(input: ParseStream<'_>) -> Result<Vec<Alternative>> {
    let mut alternatives = vec![parse_one(input)?];
    while input.parse::<Option<Token![|]>>()?.is_some() {
        alternatives.push(parse_one(input)?);
    }
    if let Some(keyword) = input.parse::<Option<Token![if]>>()? {
        match &mut alternatives[..] {
            [Alternative::Pattern { guard, .. }] => {
                *guard = Some(super::expression::expression(input)?)
            }
            [_] => return Err(Error::new(keyword.span, GUARD_ON_NAME)),
            _ => return Err(Error::new(keyword.span, GUARD_BESIDE_OR)),
        }
    }
    if let [
        Alternative::Pattern {
            guard: Some(Expr::Binary(binary)),
            ..
        },
    ] = &alternatives[..]
    {
        if swallowed_alternative(&binary.right)
            || matches!(binary.op, syn::BinOp::BitOr(_)) && is_name(&binary.right)
        {
            return Err(Error::new_spanned(binary, GUARD_BESIDE_OR));
        }
    }
    Ok(alternatives)
}

const GUARD_ON_NAME: &str = "a guard needs a pattern, as in `DbError::Code(code) if *code >= \
                             500`; to test the whole error, use `when = |error| …`";
const GUARD_BESIDE_OR: &str = "it is unclear which alternatives this guard belongs to; put it in \
                               parentheses with its pattern, as in `A | (B(c) if …)`";

/// In `A(c) if *c > 5 | E::B`, the expression parser takes `5 | E::B` for a number.
fn swallowed_alternative(expr: &Expr) -> bool {
    matches!(expr, Expr::Binary(binary)
        if matches!(binary.op, syn::BinOp::BitOr(_)) && is_name(&binary.right) || swallowed_alternative(&binary.right))
}

/// A type or a variant, with or without fields: in camel case, unlike a constant.
fn is_name(expr: &Expr) -> bool {
    let path = match expr {
        Expr::Path(path) => &path.path,
        Expr::Struct(literal) => &literal.path,
        Expr::Call(call) => return is_name(&call.func),
        _ => return false,
    };
    path.segments.last().is_some_and(|last| {
        starts_upper(&last.ident) && last.ident.to_string().contains(char::is_lowercase)
    })
}

fn parse_one(input: ParseStream<'_>) -> Result<Alternative> {
    if starts_with_guarded(input) {
        let inside;
        syn::parenthesized!(inside in input);
        let mut guarded = parse_all(&inside)?;
        return guarded
            .pop()
            .filter(|_| inside.is_empty())
            .ok_or_else(|| inside.error("expected `)`"));
    }
    let ahead = input.fork();
    if let Some(path) = ahead.parse().ok().and_then(path_of) {
        if ahead.is_empty()
            || ahead.peek(Token![,])
            || ahead.peek(Token![|])
            || ahead.peek(Token![if])
        {
            input.advance_to(&ahead);
            let before_last = path.path.segments.iter().nth_back(1);
            let is_variant = before_last.is_some_and(|segment| starts_upper(&segment.ident));
            return Ok(if is_variant {
                Alternative::Variant(path)
            } else {
                Alternative::Type(path)
            });
        }
    }
    let expected = "expected a type, a variant or a pattern; for a closure, use `when = |error| …`";
    let mut pattern =
        Pat::parse_single(input).map_err(|error| Error::new(error.span(), expected))?;
    if let Pat::Lit(syn::PatLit {
        lit: Lit::Str(string),
        ..
    }) = &pattern
    {
        let fix = "`on` and `except` take types and patterns, without quotes; to compare text, \
                   use `when = |error| …`";
        return Err(Error::new(string.span(), fix));
    }
    if matches!(pattern, Pat::Slice(_))
        || matches!(&pattern, Pat::Tuple(tuple) if tuple.elems.iter().all(is_bare_name))
    {
        return Err(Error::new_spanned(
            pattern,
            "separate alternatives with `|`, as in `on = A | B`",
        ));
    }
    if let Pat::Paren(parenthesized) = pattern {
        pattern = *parenthesized.pat;
    }
    let mut constants = Vec::new();
    names_in(&pattern, &mut |name| {
        if starts_upper(name) && name != "None" {
            constants.push(name.clone());
        }
    });
    if let Some(name) = top_level_binding(&pattern) {
        return Err(Error::new_spanned(
            name,
            "here this name would bind, and match everything; write a type on its own, without \
             parentheses",
        ));
    }
    Ok(Alternative::Pattern {
        pattern: Box::new(pattern),
        guard: None,
        constants,
    })
}

/// `(pattern if guard)`
fn starts_with_guarded(input: ParseStream<'_>) -> bool {
    let group = input
        .fork()
        .parse::<TokenTree>()
        .ok()
        .and_then(|token| as_group(&token, Delimiter::Parenthesis).cloned());
    group.is_some_and(|group| {
        group
            .stream()
            .into_iter()
            .any(|token| is_word(&token, "if"))
    })
}

fn path_of(ty: Type) -> Option<TypePath> {
    match ty {
        Type::Path(path) => Some(path),
        Type::Group(group) => path_of(*group.elem),
        _ => None,
    }
}

fn is_bare_name(pattern: &Pat) -> bool {
    matches!(
        pattern,
        Pat::Path(_) | Pat::Ident(PatIdent { subpat: None, .. })
    )
}

fn top_level_binding(pattern: &Pat) -> Option<&Pat> {
    match pattern {
        Pat::Ident(PatIdent { subpat: None, .. }) => Some(pattern),
        Pat::Or(cases) => cases.cases.iter().find_map(top_level_binding),
        Pat::Paren(inner) => top_level_binding(&inner.pat),
        _ => None,
    }
}
