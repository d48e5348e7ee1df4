//! Follows a file that the body opens with `.append(true)`, through the locals that hold it, to
//! where it is written.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, ExprMethodCall, Pat};

use crate::tokens::{anywhere, is_word, mentions};

#[derive(Default)]
pub(super) struct Appends {
    /// The names whose values were made of such a file.
    holders: Vec<Ident>,
}

impl Appends {
    pub(super) fn note_local(&mut self, pattern: &Pat, value: &Expr) {
        match pattern {
            Pat::Type(typed) => self.note_local(&typed.pat, value),
            Pat::Ident(name) if self.is_in(value.to_token_stream()) => {
                self.holders.push(name.ident.clone());
            }
            _ => {}
        }
    }

    /// A file that has been cut back to a known length has lost what an earlier attempt wrote.
    pub(super) fn note_method(&mut self, call: &ExprMethodCall) {
        if call.method == "set_len" {
            let file = call.receiver.to_token_stream();
            self.holders
                .retain(|name| !mentions(file.clone(), &name.to_string()));
        }
    }

    /// Whether a function, method or macro of this name writes to such a file, given this target.
    pub(super) fn is_written_by(&self, name: &Ident, target: Option<&Expr>) -> bool {
        let name = name.to_string();
        let writes = name.starts_with("write") || name.starts_with("to_writer") || name == "copy";
        writes && target.is_some_and(|target| self.is_in(target.to_token_stream()))
    }

    fn is_in(&self, tokens: TokenStream) -> bool {
        anywhere(tokens, &|rest| match rest {
            [method, TokenTree::Group(arguments), ..] if is_word(method, "append") => {
                arguments.delimiter() == Delimiter::Parenthesis
                    && arguments.stream().to_string() == "true"
            }
            [TokenTree::Ident(word), ..] => self.holders.contains(word),
            _ => false,
        })
    }
}
