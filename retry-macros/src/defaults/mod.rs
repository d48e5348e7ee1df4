//! The attribute on an `impl`, which gives defaults to the methods in it that carry `#[retry]`.
//!
//! It checks its options once, and puts them into each method's attribute as a hidden first option.
//! That attribute then takes those that apply to its method.

mod merge;

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

pub(crate) use merge::Written;

use crate::build::Build;
use crate::function::split_off_block;
use crate::options::{Options, Spec};
use crate::tokens::{as_group, is_punct, is_word, regroup, visible};
use crate::validate;

/// The hidden option with the defaults, and the one that says that they have a mistake.
const DEFAULTS: &str = "__defaults";
const FAULTY_DEFAULTS: &str = "__faulty_defaults";

/// The options that only a method can have, each with the reason.
const ONLY_FOR_METHODS: [(&str, &str); 8] = [
    ("idempotent", "is a promise about one body"),
    ("worker", "is a promise about one body"),
    ("hedge", "is only safe for some bodies"),
    ("name", "tells one function from the others"),
    ("clone", "names arguments"),
    ("keep", "names arguments"),
    ("restore", "names arguments"),
    ("endless", "is for `resuming!`"),
];

pub(crate) fn is_impl(item: &TokenStream) -> bool {
    let keywords = ["impl", "fn", "trait", "type", "mod", "const", "static"];
    let mut tokens = visible(item.clone()).into_iter();
    tokens
        .find(|token| keywords.iter().any(|keyword| is_word(token, keyword)))
        .is_some_and(|keyword| is_word(&keyword, "impl"))
}

pub(crate) fn hand_down(defaults: TokenStream, item: TokenStream, build: Build) -> TokenStream {
    let (header, Some(block)) = split_off_block(item.clone()) else {
        return item;
    };
    let mut methods = Vec::new();
    change_attributes(block.stream(), &mut |own| {
        methods.push(own.clone());
        own
    });
    let (hidden, error) = match check(&defaults, &methods, build) {
        Ok(()) => (DEFAULTS, None),
        Err(error) => (FAULTY_DEFAULTS, Some(error.into_compile_error())),
    };
    let hidden = syn::Ident::new(hidden, Span::call_site());
    let items = change_attributes(block.stream(), &mut |own| quote!(#hidden(#defaults), #own));
    let block = regroup(&block, items);
    quote!(#(#header)* #block #error)
}

fn check(defaults: &TokenStream, methods: &[TokenStream], build: Build) -> Result<()> {
    let defaults = Options::parse(defaults.clone())?;
    if methods.is_empty() {
        let fix = "on an `impl`, `#[retry]` only gives defaults; add `#[retry]` to each method that \
                   should be retried";
        return Err(Error::new(Span::call_site(), fix));
    }
    for (key, reason) in ONLY_FOR_METHODS {
        let fix = format!("`{key}` {reason}, so it cannot be a default; move it to the methods");
        validate::refuse_key(&defaults, key, true, &fix)?;
    }
    // A method whose own options have a mistake may be the one that this default is for.
    let may_have = |key| {
        let has = |own: &TokenStream| Options::parse(own.clone()).map_or(true, |it| it.has(key));
        defaults.has(key) || methods.iter().any(has)
    };
    for Spec { key, requires, .. } in defaults.specs() {
        if let Some((other, fix)) = requires {
            validate::refuse_key(&defaults, key, !may_have(other), fix)?;
        }
    }
    validate::check_defaults(&defaults, build)
}

/// Gives the options of each `#[retry]` among an impl's items to `change`.
fn change_attributes(
    items: TokenStream,
    change: &mut dyn FnMut(TokenStream) -> TokenStream,
) -> TokenStream {
    let mut tokens = Vec::from_iter(items);
    let mut follows_hash = false;
    for token in &mut tokens {
        if let Some(attribute) = as_group(token, Delimiter::Bracket).filter(|_| follows_hash) {
            *token = regroup(attribute, change_meta(attribute.stream(), change)).into();
        } else if let Some(fragment) = as_group(token, Delimiter::None) {
            *token = regroup(fragment, change_attributes(fragment.stream(), change)).into();
        }
        follows_hash = is_punct(token, '#');
    }
    TokenStream::from_iter(tokens)
}

/// Takes what stands between `#[` and `]`.
fn change_meta(
    meta: TokenStream,
    change: &mut dyn FnMut(TokenStream) -> TokenStream,
) -> TokenStream {
    let tokens = visible(meta.clone());
    let (path, arguments) = match &tokens[..] {
        [path @ .., TokenTree::Group(arguments)] => (path, arguments.clone()),
        path => (path, Group::new(Delimiter::Parenthesis, TokenStream::new())),
    };
    let is_path = !path.iter().any(|token| is_punct(token, '='));
    let changed = match path.last().filter(|_| is_path) {
        Some(name) if is_word(name, "retry") => change(arguments.stream()),
        Some(name) if is_word(name, "cfg_attr") => {
            let parts = Vec::from_iter(arguments.stream());
            let mut parts = parts
                .split(|token| is_punct(token, ','))
                .map(crate::tokens::stream);
            let condition = parts.next();
            let attributes = parts.map(|attribute| change_meta(attribute, change));
            quote!(#condition #(, #attributes)*)
        }
        _ => return meta,
    };
    let arguments = regroup(&arguments, changed);
    quote!(#(#path)* #arguments)
}
