//! What is emitted after a mistake.

use proc_macro2::{TokenStream, TokenTree};
use syn::Error;
use syn::parse::{Parse, ParseStream, Parser};

use super::{Tokens, code};
use crate::build::Build;
use crate::function::{split_inner_attributes, split_off_block};
use crate::options::Step;
use crate::tokens::{is_punct, is_word, list, regroup, stream};
use crate::validate::first_use_of_attempt;

/// The error, and the item as it was: callers and editors keep working, so one mistake stays one
/// message. There is no `error` if the impl's attribute has reported it.
pub(crate) fn unchanged(
    error: Option<&Error>,
    options: TokenStream,
    item: TokenStream,
    build: Build,
) -> TokenStream {
    let error = error.map(Error::to_compile_error);
    let options: Vec<_> = options.into_iter().collect();
    let value_of = |key: &str| {
        options
            .split(|token| is_punct(token, ','))
            .find_map(|option| match option {
                [name, equals, value @ ..] if is_word(name, key) && is_punct(equals, '=') => {
                    Some(value)
                }
                _ => None,
            })
    };
    // The body may use the names that `attempt` and `transaction` would have bound.
    let attempt = value_of("attempt")
        .and_then(parse::<syn::Ident>)
        .or_else(|| first_use_of_attempt(item.clone()));
    let steps = options
        .windows(2)
        .find(|pair| is_word(&pair[0], "transaction"))
        .and_then(|pair| {
            (|input: ParseStream<'_>| list(input, Step::parse))
                .parse2(stream(&pair[1..]))
                .ok()
        });
    let begin = steps
        .iter()
        .flatten()
        .map(|Step { name, value }| code!(#[allow(unused)] let mut #name = #value;));
    let (header, block) = split_off_block(item.clone());
    let is_function = header.iter().any(|token| is_word(token, "fn"));
    let Some(block) = block.filter(|_| is_function && (attempt.is_some() || steps.is_some()))
    else {
        return code!(#item #error);
    };
    let runtime = Tokens::runtime(value_of("crate").and_then(parse).as_ref());
    let (attributes, body) = split_inner_attributes(&block);
    let statements = body.stream();
    // Where there is no such type, the error itself stands in for the value.
    let (value, error) = match build {
        Build::WithoutStd if attempt.is_some() => (error.unwrap_or_else(|| code!(())), None),
        _ => (
            code!(#runtime::private::never::<#runtime::Attempt<'static>>()),
            error,
        ),
    };
    let attempt = attempt.map(|attempt| code!(let #attempt = #value;));
    let block = regroup(&block, code!(#attributes #attempt #(#begin)* #statements));
    let header = stream(&header);
    code!(#header #block #error)
}

fn parse<T: Parse>(tokens: &[TokenTree]) -> Option<T> {
    syn::parse2(stream(tokens)).ok()
}
