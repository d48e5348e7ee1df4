//! Runs one description of a test both sync and async.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;

/// Turns `async fn name() { … }` into the tests `name::asynchronous`, on tokio's paused clock, and `name::blocking`,
/// which is the same code without `async` and `.await`.
#[proc_macro_attribute]
pub fn both(_: proc_macro::TokenStream, test: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let tokens: Vec<_> = TokenStream::from(test).into_iter().collect();
    let [attributes @ .., _async, _fn, name, _parentheses, body] = &tokens[..] else { panic!("expected an async fn") };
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
