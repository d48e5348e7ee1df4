//! Attributes that say how a test is run.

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

/// Gives a test a process of its own, for listeners, loggers and whatever else a process shares. It goes first.
#[proc_macro_attribute]
pub fn alone(_: proc_macro::TokenStream, test: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let tokens: Vec<_> = TokenStream::from(test).into_iter().collect();
    let [header @ .., TokenTree::Group(body)] = &tokens[..] else { panic!("expected a function") };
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
