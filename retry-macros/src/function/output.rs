//! The type that one attempt gives, and what its spelling tells about it.

use proc_macro2::{Span, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, GenericArgument, Generics, PathArguments, PathSegment, Result, ReturnType, Signature,
    Type, TypeParamBound, WherePredicate,
};

use crate::operation::{ErrorType, Output};
use crate::tokens::{anywhere, is_punct, is_word, mentions};

const NEEDS_OUTCOME: &str = "`#[retry]` needs a function that returns a `Result` or an `Option`";

impl Output {
    /// Also gives the type as it was written.
    pub(super) fn of(signature: &Signature, is_returned_future: bool) -> Result<(Self, &Type)> {
        let ReturnType::Type(_, written) = &signature.output else {
            return Err(Error::new(
                signature.ident.span(),
                format!("{NEEDS_OUTCOME}; add `-> Result<(), E>`"),
            ));
        };
        let awaited = signature
            .asyncness
            .is_none()
            .then(|| future_output(written))
            .flatten();
        if awaited.is_some() && !is_returned_future {
            let fix = "a finished future cannot run again; make this an `async fn`, or end its \
                       body in `async move { … }` or `Box::pin(async move { … })`";
            return Err(Error::new_spanned(written, fix));
        }
        let written = bare(awaited.unwrap_or(written));
        let is_future_alias = is_returned_future && awaited.is_none();
        if is_surely_no_outcome(written) {
            return Err(Error::new_spanned(
                written,
                format!("{NEEDS_OUTCOME}; wrap this type in one"),
            ));
        }
        let tokens = written.to_token_stream();
        let mut ty = if mentions(tokens.clone(), "impl") {
            written.clone()
        } else {
            Type::Verbatim(tokens)
        };
        InferOpaqueTypes.visit_type_mut(&mut ty);
        let output = Self {
            ty,
            is_future_alias,
            is_option: last_segment(written).is_some_and(|segment| segment.ident == "Option"),
            error: if is_future_alias {
                ErrorType::Generic
            } else {
                error_type(written, signature)
            },
        };
        Ok((output, written))
    }

    /// `written` is `_` if the closure has no return type.
    pub(crate) fn of_closure(written: Type) -> Result<Self> {
        if is_surely_no_outcome(bare(&written)) {
            return Err(Error::new_spanned(
                written,
                "`retrying!` needs a `Result` or an `Option`; wrap this type in one",
            ));
        }
        let is_option = last_segment(&written).is_some_and(|segment| segment.ident == "Option");
        let error = last_segment(&written).and_then(|segment| type_argument(segment, 1));
        let error = if last_segment(&written).is_some_and(has_lifetime_argument)
            || error.is_some_and(shows_lifetime)
        {
            ErrorType::Borrowing
        } else {
            ErrorType::Generic
        };
        Ok(Self {
            ty: written,
            is_future_alias: false,
            is_option,
            error,
        })
    }
}

pub(super) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match bare(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

fn arguments(segment: &PathSegment) -> Vec<&GenericArgument> {
    match &segment.arguments {
        PathArguments::AngleBracketed(bracketed) => bracketed.args.iter().collect(),
        _ => Vec::new(),
    }
}

fn type_argument(segment: &PathSegment, index: usize) -> Option<&Type> {
    let mut types = Vec::new();
    for argument in arguments(segment) {
        if let GenericArgument::Type(ty) = argument {
            types.push(ty);
        }
    }
    types.get(index).copied()
}

/// As an alias such as `Parsed<'_, T>` has.
fn has_lifetime_argument(segment: &PathSegment) -> bool {
    arguments(segment).iter().any(|argument| {
        matches!(argument, GenericArgument::Lifetime(_)) && shows_lifetime(argument)
    })
}

/// The `T` of `impl Future<Output = T>`, `Pin<Box<dyn Future<Output = T>>>` or `BoxFuture<'_, T>`.
fn future_output(ty: &Type) -> Option<&Type> {
    let bounds = match bare(ty) {
        Type::ImplTrait(opaque) => &opaque.bounds,
        Type::TraitObject(object) => &object.bounds,
        _ => {
            let segment = last_segment(ty)?;
            return match segment.ident.to_string().as_str() {
                "Pin" | "Box" => future_output(type_argument(segment, 0)?),
                "BoxFuture" | "LocalBoxFuture" if arguments(segment).len() == 2 => {
                    type_argument(segment, 0)
                }
                _ => None,
            };
        }
    };
    for bound in bounds {
        let TypeParamBound::Trait(bound) = bound else {
            continue;
        };
        for argument in arguments(bound.path.segments.last()?) {
            match argument {
                GenericArgument::AssocType(associated) if associated.ident == "Output" => {
                    return Some(&associated.ty);
                }
                _ => {}
            }
        }
    }
    None
}

/// Any other name may be an alias, which only rustc can judge.
fn is_surely_no_outcome(ty: &Type) -> bool {
    const NAMES: [&str; 12] = [
        "bool", "u8", "u16", "u32", "u64", "usize", "i32", "i64", "f32", "f64", "String", "Vec",
    ];
    match last_segment(ty) {
        Some(segment) => NAMES.contains(&segment.ident.to_string().as_str()),
        None => matches!(
            ty,
            Type::Tuple(_) | Type::Reference(_) | Type::Array(_) | Type::Never(_)
        ),
    }
}

fn error_type(result: &Type, signature: &Signature) -> ErrorType {
    let Some(segment) = last_segment(result) else {
        return ErrorType::Generic;
    };
    let error = type_argument(segment, 1);
    // Behind an alias, any part of the type may be part of the error.
    let spelling = error.unwrap_or(result).to_token_stream();
    let is_parameter = |name: &str| mentions(spelling.clone(), name);
    if error.is_some_and(|error| is_declared_static(error, signature)) {
        ErrorType::Static
    } else if error.is_some() && mentions(spelling.clone(), "impl") {
        ErrorType::Generic
    } else if has_lifetime_argument(segment) || error.is_some_and(shows_lifetime) {
        ErrorType::Borrowing
    } else if error
        .is_some_and(|error| last_segment(error).is_none_or(|segment| !segment.arguments.is_none()))
        || is_parameter("Self")
        || signature
            .generics
            .type_params()
            .any(|parameter| is_parameter(&parameter.ident.to_string()))
    {
        ErrorType::Generic
    } else {
        ErrorType::Owned
    }
}

fn is_declared_static(ty: &Type, signature: &Signature) -> bool {
    let spelling = bare(ty).to_token_stream().to_string();
    let has_static = |bounds: &Punctuated<TypeParamBound, _>| {
        bounds.iter().any(|bound| matches!(bound, TypeParamBound::Lifetime(lifetime) if lifetime.ident == "static"))
    };
    signature
        .generics
        .type_params()
        .any(|parameter| parameter.ident == spelling && has_static(&parameter.bounds))
        || any_predicate(&signature.generics, |predicate| {
            matches!(predicate, WherePredicate::Type(it)
                if it.bounded_ty.to_token_stream().to_string() == spelling && has_static(&it.bounds))
        })
}

pub(super) fn any_predicate(generics: &Generics, test: impl Fn(&WherePredicate) -> bool) -> bool {
    generics
        .where_clause
        .as_ref()
        .is_some_and(|clause| clause.predicates.iter().any(test))
}

/// A lifetime other than `'static`, or a reference without one.
pub(super) fn shows_lifetime(ty: &impl ToTokens) -> bool {
    anywhere(ty.to_token_stream(), &|rest: &[TokenTree]| match rest {
        [tick, name, ..] if is_punct(tick, '\'') => !is_word(name, "static"),
        [ampersand, next, ..] => is_punct(ampersand, '&') && !is_punct(next, '\''),
        _ => false,
    })
}

struct InferOpaqueTypes;

impl VisitMut for InferOpaqueTypes {
    /// The length of an array holds no opaque type.
    fn visit_expr_mut(&mut self, _: &mut syn::Expr) {}

    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(_) => {
                *ty = Type::Verbatim(syn::Token![_](Span::mixed_site()).into_token_stream())
            }
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}
