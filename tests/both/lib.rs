//! Attributes that say how a test is run.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;

/// Turns `async fn name() { … }` into the tests `name::asynchronous`, on tokio's paused clock, and
/// `name::blocking`, which is the same code without `async` and `.await`.
#[proc_macro_attribute]
pub fn both(_: proc_macro::TokenStream, test: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let tokens: Vec<_> = TokenStream::from(test).into_iter().collect();
    let [attributes @ .., _async, _fn, name, _parentheses, body] = &tokens[..] else {
        panic!("expected an async fn")
    };
    let blocking = without_async(body.clone().into());
    let tests = quote! {
        #(#attributes)*
        mod #name {
            use super::*;

            #[test]
            fn blocking() #blocking

            #[tokio::test(start_paused = true)]
            async fn asynchronous() #body
        }
    };
    tests.into()
}

/// Runs a test twice: as `name::attribute`, and as `name::block` with [`as_block`] for each
/// `#[retry]` in it. It goes first.
#[proc_macro_attribute]
pub fn also_as_block(
    _: proc_macro::TokenStream,
    test: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let tokens: Vec<_> = TokenStream::from(test).into_iter().collect();
    let [header @ .., name, parentheses, body] = &tokens[..] else {
        panic!("expected a function")
    };
    let with_blocks = with_blocks(body.clone().into());
    let tests = quote! {
        mod #name {
            use super::*;

            #(#header)* attribute #parentheses #body

            #[allow(unused_mut, reason = "`clone` needs no `mut` beside a closure")]
            #(#header)* block #parentheses #with_blocks
        }
    };
    tests.into()
}

/// Does with `retrying!` what `#[retry]` would do, for a function whose signature ends in its
/// return type.
#[proc_macro_attribute]
pub fn as_block(
    options: proc_macro::TokenStream,
    function: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let (options, tokens) = (
        TokenStream::from(options),
        Vec::from_iter(TokenStream::from(function)),
    );
    let [header @ .., body] = &tokens[..] else {
        panic!("expected a function")
    };
    let is_arrow = |pair: &[TokenTree]| pair[0].to_string() == "-" && pair[1].to_string() == ">";
    let output = &header[header
        .windows(2)
        .rposition(is_arrow)
        .expect("it returns something")..];
    let comma = options
        .clone()
        .into_iter()
        .last()
        .is_some_and(|last| last.to_string() != ",")
        .then(|| quote!(,));
    let call = match header.iter().any(|token| token.to_string() == "async") {
        true => quote!(::support::retrying!(#options #comma async || #(#output)* #body).await),
        false => quote!(::support::retrying!(#options #comma || #(#output)* #body)),
    };
    quote!(#(#header)* { #call }).into()
}

fn with_blocks(tokens: TokenStream) -> TokenStream {
    let replace = |token| {
        let TokenTree::Group(group) = token else {
            return token;
        };
        let mut inside = group.stream().into_iter();
        let stream = match inside.next() {
            Some(TokenTree::Ident(name))
                if name == "retry" && group.delimiter() == Delimiter::Bracket =>
            {
                quote!(::support::as_block #(#inside)*)
            }
            _ => with_blocks(group.stream()),
        };
        let mut replaced = Group::new(group.delimiter(), stream);
        replaced.set_span(group.span());
        replaced.into()
    };
    tokens.into_iter().map(replace).collect()
}

/// Gives a test a process of its own, for listeners, loggers and whatever else a process shares. It
/// goes first.
#[proc_macro_attribute]
pub fn alone(_: proc_macro::TokenStream, test: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let tokens: Vec<_> = TokenStream::from(test).into_iter().collect();
    let [header @ .., TokenTree::Group(body)] = &tokens[..] else {
        panic!("expected a function")
    };
    let statements = body.stream();
    let test = quote! {
        #(#header)* {
            struct Here;
            if ::support::ran_in_own_process(::std::any::type_name::<Here>()) {
                return;
            }
            #statements
        }
    };
    test.into()
}

fn without_async(tokens: TokenStream) -> TokenStream {
    let mut kept = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Ident(word) if word == "async" => {}
            TokenTree::Ident(word) if word == "await" => drop(kept.pop()),
            TokenTree::Group(group) => {
                let mut stripped = Group::new(group.delimiter(), without_async(group.stream()));
                stripped.set_span(group.span());
                kept.push(stripped.into());
            }
            other => kept.push(other),
        }
    }
    kept.into_iter().collect()
}
