//! The type that one attempt gives, and what its spelling tells about it.

use proc_macro2::{Span, TokenTree};
use quote::ToTokens;
use syn::{
    Error, GenericArgument, PathArguments, PathSegment, Result, ReturnType, Signature, Type, TypeParamBound,
    WherePredicate,
};

use crate::operation::{ErrorType, Output};
use crate::tokens::{anywhere, is_punct, is_word, mentions};
use crate::walk::{Node, Visitor};

const NEEDS_OUTCOME: &str = "`#[retry]` needs a function that returns a `Result` or an `Option`";

impl Output {
    /// Also gives the type as it was written.
    pub(super) fn of(signature: &Signature, is_returned_future: bool) -> Result<(Self, &Type)> {
        let ReturnType::Type(_, written) = &signature.output else {
            return Err(Error::new(signature.ident.span(), format!("{NEEDS_OUTCOME}; add `-> Result<(), E>`")));
        };
        let awaited = signature.asyncness.is_none().then(|| future_output(written)).flatten();
        if awaited.is_some() && !is_returned_future {
            let fix = "a finished future cannot run again; make this an `async fn`, or end its body in \
                       `async move { … }` or `Box::pin(async move { … })`";
            return Err(Error::new_spanned(written, fix));
        }
        let written = bare(awaited.unwrap_or(written));
        let is_future_alias = is_returned_future && awaited.is_none();
        if is_surely_no_outcome(written) {
            return Err(Error::new_spanned(written, format!("{NEEDS_OUTCOME}; wrap this type in one")));
        }
        let mut ty = written.clone();
        InferOpaqueTypes.visit(Node::Type(&mut ty));
        let output = Self {
            ty,
            is_future_alias,
            is_option: last_segment(written).is_some_and(|segment| segment.ident == "Option"),
            error: if is_future_alias { ErrorType::Generic } else { error_type(written, signature) },
        };
        Ok((output, written))
    }
}

impl Output {
    /// `written` is `_` if the closure has no return type.
    pub(crate) fn of_closure(written: Type) -> Result<Self> {
        if is_surely_no_outcome(bare(&written)) {
            return Err(Error::new_spanned(
                written,
                "`retrying!` needs a `Result` or an `Option`; wrap this type in one",
            ));
        }
        let is_option = last_segment(&written).is_some_and(|segment| segment.ident == "Option");
        let error = last_segment(&written).and_then(|segment| type_arguments(segment).nth(1));
        let is_alias_that_borrows = last_segment(&written)
            .into_iter()
            .flat_map(arguments)
            .any(|argument| matches!(argument, GenericArgument::Lifetime(_)) && shows_lifetime(argument));
        let error = if is_alias_that_borrows || error.is_some_and(shows_lifetime) {
            ErrorType::Borrowing
        } else {
            ErrorType::Generic
        };
        Ok(Self { ty: written, is_future_alias: false, is_option, error })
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

fn arguments(segment: &PathSegment) -> impl Iterator<Item = &GenericArgument> {
    let bracketed = match &segment.arguments {
        PathArguments::AngleBracketed(bracketed) => Some(&bracketed.args),
        _ => None,
    };
    bracketed.into_iter().flatten()
}

fn type_arguments(segment: &PathSegment) -> impl Iterator<Item = &Type> {
    arguments(segment).filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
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
                "Pin" | "Box" => future_output(type_arguments(segment).next()?),
                "BoxFuture" | "LocalBoxFuture" if arguments(segment).count() == 2 => type_arguments(segment).next(),
                _ => None,
            };
        }
    };
    let traits = bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last(),
        _ => None,
    });
    traits.flat_map(arguments).find_map(|argument| match argument {
        GenericArgument::AssocType(associated) if associated.ident == "Output" => Some(&associated.ty),
        _ => None,
    })
}

/// Any other name may be an alias, which only rustc can judge.
fn is_surely_no_outcome(ty: &Type) -> bool {
    const NAMES: [&str; 12] = ["bool", "u8", "u16", "u32", "u64", "usize", "i32", "i64", "f32", "f64", "String", "Vec"];
    match last_segment(ty) {
        Some(segment) => NAMES.contains(&segment.ident.to_string().as_str()),
        None => matches!(ty, Type::Tuple(_) | Type::Reference(_) | Type::Array(_) | Type::Never(_)),
    }
}

fn error_type(result: &Type, signature: &Signature) -> ErrorType {
    let Some(segment) = last_segment(result) else { return ErrorType::Generic };
    let error = type_arguments(segment).nth(1);
    let has_lifetime_argument =
        arguments(segment).any(|a| matches!(a, GenericArgument::Lifetime(_)) && shows_lifetime(a));
    // Behind an alias, any part of the type may be part of the error.
    let spelling = error.unwrap_or(result).to_token_stream();
    let is_parameter = |name: &str| mentions(spelling.clone(), name);
    if error.is_some_and(|error| is_declared_static(error, signature)) {
        ErrorType::Static
    } else if error.is_some() && mentions(spelling.clone(), "impl") {
        ErrorType::Generic
    } else if has_lifetime_argument || error.is_some_and(shows_lifetime) {
        ErrorType::Borrowing
    } else if error.is_some_and(|error| last_segment(error).is_none_or(|segment| !segment.arguments.is_none()))
        || is_parameter("Self")
        || signature.generics.type_params().any(|parameter| is_parameter(&parameter.ident.to_string()))
    {
        ErrorType::Generic
    } else {
        ErrorType::Owned
    }
}

fn is_declared_static(ty: &Type, signature: &Signature) -> bool {
    let spelling = bare(ty).to_token_stream().to_string();
    let parameters = signature.generics.type_params().filter(|parameter| parameter.ident == spelling);
    let predicates = signature.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let predicates = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(bounded) if bounded.bounded_ty.to_token_stream().to_string() == spelling => {
            Some(&bounded.bounds)
        }
        _ => None,
    });
    let mut bounds = parameters.map(|parameter| &parameter.bounds).chain(predicates).flatten();
    bounds.any(|bound| matches!(bound, TypeParamBound::Lifetime(lifetime) if lifetime.ident == "static"))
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

impl Visitor for InferOpaqueTypes {
    fn visit(&mut self, node: Node<'_>) {
        match node {
            Node::Type(ty @ Type::ImplTrait(_)) => {
                *ty = Type::Verbatim(syn::Token![_](Span::mixed_site()).into_token_stream())
            }
            _ => node.descend(self),
        }
    }
}
