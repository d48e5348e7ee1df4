//! Follows the call's idempotency key through the body. It stands for one request, so a loop must
//! not send it as it is.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Pat};

use crate::tokens::{anywhere, is_word};

#[derive(Default)]
pub(super) struct Keys {
    /// The names that are bound to the key itself.
    copies: Vec<Ident>,
    /// The names whose values were made of it, those included.
    holders: Vec<Ident>,
}

impl Keys {
    pub(super) fn note_local(&mut self, pattern: &Pat, value: &Expr) {
        match pattern {
            Pat::Type(typed) => self.note_local(&typed.pat, value),
            Pat::Ident(name) if self.is_in(value.to_token_stream()) => {
                if self.as_it_is(value).is_some() {
                    self.copies.push(name.ident.clone());
                }
                self.holders.push(name.ident.clone());
            }
            _ => {}
        }
    }

    /// Whether the tokens have the key, or anything that was made of it.
    pub(super) fn is_in(&self, tokens: TokenStream) -> bool {
        let is_holder = |token: &TokenTree| match token {
            TokenTree::Ident(word) => self.holders.contains(word),
            TokenTree::Literal(text) => self
                .holders
                .iter()
                .any(|name| text.to_string().contains(&format!("{{{name}}}"))),
            _ => false,
        };
        anywhere(tokens, &|rest| {
            is_word(&rest[0], "idempotency_key") || is_holder(&rest[0])
        })
    }

    /// Where the key is, if this is the key with nothing added.
    pub(super) fn as_it_is(&self, value: &Expr) -> Option<Span> {
        const COPIES: [&str; 5] = ["as_str", "clone", "into", "to_owned", "to_string"];
        match value {
            Expr::MethodCall(call) if call.method == "idempotency_key" => Some(call.method.span()),
            Expr::MethodCall(call) if COPIES.iter().any(|name| call.method == name) => {
                self.as_it_is(&call.receiver)
            }
            Expr::Path(path) => path
                .path
                .get_ident()
                .filter(|name| self.copies.contains(name))
                .map(Ident::span),
            Expr::Reference(reference) => self.as_it_is(&reference.expr),
            _ => None,
        }
    }
}
