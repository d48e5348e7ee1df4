//! What is emitted after a mistake.

use proc_macro2::{TokenStream, TokenTree};
use syn::Error;

use super::{Tokens, code};
use crate::Build;
use crate::function::{split_inner_attributes, split_off_block};
use crate::tokens::{is_punct, is_word, regroup, stream};

/// The error, and the item as it was: callers and editors keep working, so one mistake stays one message.
pub(crate) fn unchanged(error: &Error, options: TokenStream, item: TokenStream, build: Build) -> TokenStream {
    let error = error.to_compile_error();
    let options: Vec<_> = options.into_iter().collect();
    let value_of = |key: &str| {
        options.split(|token| is_punct(token, ',')).find_map(|option| match option {
            [name, equals, value @ ..] if is_word(name, key) && is_punct(equals, '=') => Some(value),
            _ => None,
        })
    };
    // The body may use the name that `attempt` would have bound.
    let attempt = value_of("attempt").and_then(parse::<syn::Ident>);
    let (header, block) = split_off_block(item.clone());
    let (Some(attempt), Some(block), true) = (attempt, block, header.iter().any(|token| is_word(token, "fn"))) else {
        return code!(#item #error);
    };
    let runtime = Tokens::runtime(value_of("crate").and_then(parse).as_ref());
    let (attributes, body) = split_inner_attributes(&block);
    let statements = body.stream();
    // Where there is no such type, the error itself stands in for the value.
    let (value, error) = match build {
        Build::WithoutStd => (error, None),
        _ => (code!(#runtime::private::never::<#runtime::Attempt<'static>>()), Some(error)),
    };
    let block = regroup(&block, code!(#attributes let #attempt = #value; #statements));
    let header = stream(&header);
    code!(#header #block #error)
}

fn parse<T: syn::parse::Parse>(tokens: &[TokenTree]) -> Option<T> {
    syn::parse2(stream(tokens)).ok()
}
