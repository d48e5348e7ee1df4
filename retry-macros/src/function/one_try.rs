//! Warns of code that stands outside the retried block, where it would silently get one try.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, ExprAsync, ExprCall, Stmt};

use crate::tokens::{anywhere, is_punct, is_word, mentions, statements};
use crate::walk::{Node, Visitor};
use crate::warning::Warning;

/// What follows the block in `Box::pin(async move { … } HERE)`.
pub(super) fn after_the_block(tokens: &[TokenTree]) -> Option<Warning> {
    const HARMLESS: &str = "boxed boxed_local fuse in_current_span inspect inspect_err inspect_ok instrument map_ok \
                            with_current_subscriber with_subscriber";
    let methods = tokens.windows(2).filter(|pair| is_punct(&pair[0], '.')).map(|pair| &pair[1]);
    let method = methods.into_iter().find(|method| !HARMLESS.split(' ').any(|name| is_word(method, name)))?;
    let fix = format!("only the async block is retried, so `{method}` gets one try; do its work inside the block");
    Some(Warning::new(method.span(), &fix))
}

/// A sync function that starts with `let body = async { … }` and ends in a `block_on`, as `#[tokio::main]` writes.
pub(super) fn unless_tokio_wrote_it(name: &TokenTree, last_block: TokenStream) -> Option<Warning> {
    let is_tokios = |rest: &[TokenTree]| rest[0].to_string() == "\"Failed building the Runtime\"";
    let fix = "only this async block is retried, as under `#[tokio::main]`, so the rest of the function gets one try; \
               to retry it all, give `body` another name";
    (!anywhere(last_block, &is_tokios)).then(|| Warning::new(name.span(), fix))
}

/// Each `return` before the final async block whose future may still fail.
pub(super) fn early_returns(prelude: &TokenStream) -> Vec<Warning> {
    let mut returns = Returns(Vec::new());
    if mentions(prelude.clone(), "return") {
        statements(prelude).iter_mut().for_each(|statement| returns.visit(Node::Stmt(statement)));
    }
    returns.0
}

struct Returns(Vec<Warning>);

impl Visitor for Returns {
    fn visit(&mut self, node: Node<'_>) {
        let fix = "only the final async block is retried, and not this future; move the branch into that block";
        match node {
            Node::Expr(Expr::Return(early)) if !early.expr.as_deref().is_none_or(is_settled) => {
                self.0.push(Warning::new(early.return_token.span, fix))
            }
            Node::Expr(Expr::Closure(_) | Expr::Async(_)) => {}
            Node::Macro(call) if mentions(call.tokens.clone(), "return") => {
                self.0.push(Warning::new(call.bang_token.span, fix))
            }
            _ => node.descend(self),
        }
    }
}

/// A future whose result is spelt out, such as `Box::pin(ready(Err(…)))`: there is nothing in it to try again.
fn is_settled(future: &Expr) -> bool {
    let name = |path: &Expr| path.to_token_stream().into_iter().last().map(|last| last.to_string()).unwrap_or_default();
    match future {
        Expr::Call(ExprCall { func, args, .. }) => match name(func).as_str() {
            "pin" | "ready" => args.first().is_some_and(is_settled),
            "Ok" | "Err" | "Some" | "ok" | "err" => {
                !anywhere(args.to_token_stream(), &|rest| is_punct(&rest[0], '?') || is_word(&rest[0], "await"))
            }
            _ => false,
        },
        Expr::MethodCall(call) => call.method.to_string().starts_with("boxed") && is_settled(&call.receiver),
        Expr::Async(ExprAsync { block, .. }) => {
            matches!(&block.stmts[..], [Stmt::Expr(only, None)] if is_settled(only))
        }
        // `#[instrument]` has a `return` that never runs.
        _ => matches!(name(future).as_str(), "None" | "__tracing_attr_fake_return"),
    }
}
