//! Finds code that stands outside the retried block, where it would silently get one try.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, ExprAsync, ExprCall, Stmt};

use crate::tokens::{anywhere, is_punct, is_word, mentions, statements};
use crate::trap::Trap;
use crate::walk::{Inside, Node, walk};

/// What follows the block in `Box::pin(async move { … } HERE)`.
pub(super) fn after_the_block(tokens: &[TokenTree]) -> Option<Trap> {
    const HARMLESS: &str = "boxed boxed_local fuse in_current_span inspect inspect_err inspect_ok \
                            instrument map_ok with_current_subscriber with_subscriber";
    let methods = tokens
        .windows(2)
        .filter(|pair| is_punct(&pair[0], '.'))
        .map(|pair| &pair[1]);
    let method = methods
        .into_iter()
        .find(|method| !HARMLESS.split(' ').any(|name| is_word(method, name)))?;
    let fix = format!(
        "only the async block is retried, so `{method}` gets one try; do its work inside the block"
    );
    Some(Trap::new(method.span(), &fix))
}

/// Each `return` before the final async block whose future may still fail.
pub(super) fn early_returns(prelude: &TokenStream) -> Vec<Trap> {
    let mut returns = Vec::new();
    if mentions(prelude.clone(), "return") {
        for statement in &statements(prelude) {
            walk(Node::Statement(statement), &mut |node| {
                note_return(node, &mut returns)
            });
        }
    }
    returns
}

const NOT_RETRIED: &str =
    "only the final async block is retried, and not this future; move the branch into that block";

fn note_return(node: Node<'_>, returns: &mut Vec<Trap>) -> Inside {
    match node {
        Node::Expr(Expr::Return(early)) if !early.expr.as_deref().is_none_or(is_settled) => {
            returns.push(Trap::new(early.return_token.span, NOT_RETRIED));
        }
        Node::Macro(call) if mentions(call.tokens.clone(), "return") => {
            returns.push(Trap::new(call.bang_token.span, NOT_RETRIED));
        }
        Node::Expr(Expr::Closure(_) | Expr::Async(_)) | Node::Item(_) => {}
        _ => return Inside::Enter,
    }
    Inside::Skip
}

/// A future whose result is spelt out, such as `Box::pin(ready(Err(…)))`: there is nothing in it to
/// try again.
fn is_settled(future: &Expr) -> bool {
    let name = |path: &Expr| {
        path.to_token_stream()
            .into_iter()
            .last()
            .map(|last| last.to_string())
            .unwrap_or_default()
    };
    match future {
        Expr::Call(ExprCall { func, args, .. }) => match name(func).as_str() {
            "pin" | "ready" => args.first().is_some_and(is_settled),
            "Ok" | "Err" | "Some" | "ok" | "err" => !anywhere(args.to_token_stream(), &|rest| {
                is_punct(&rest[0], '?') || is_word(&rest[0], "await")
            }),
            _ => false,
        },
        Expr::MethodCall(call) => {
            call.method.to_string().starts_with("boxed") && is_settled(&call.receiver)
        }
        Expr::Async(ExprAsync { block, .. }) => {
            matches!(&block.stmts[..], [Stmt::Expr(only, None)] if is_settled(only))
        }
        // `#[instrument]` has a `return` that never runs.
        _ => matches!(name(future).as_str(), "None" | "__tracing_attr_fake_return"),
    }
}
