//! Whether a transaction's body may go on after one of its statements has failed.

use std::ptr;

use proc_macro2::{Group, Ident};
use quote::ToTokens;
use syn::{Block, Expr, Stmt};

use crate::tokens::mentions;
use crate::walk::{Inside, Node, walk};

/// Methods of a `Result` that keep its error.
const KEEP_ERROR: &[&str] = &[
    "and_then",
    "context",
    "inspect_err",
    "map",
    "map_err",
    "with_context",
    "wrap_err",
];

/// Whether it awaits something with the transaction, and does not plainly return the error.
pub(crate) fn may_swallow_error(body: &Group, transaction: &Ident) -> bool {
    let Ok(block) = syn::parse2::<Block>(body.to_token_stream()) else {
        return false;
    };
    let mut finder = Finder {
        transaction: transaction.to_string(),
        returned: Vec::new(),
        may_swallow: false,
    };
    if let Some(Stmt::Expr(last, None)) = block.stmts.last() {
        finder.returned.push(last);
    }
    walk(Node::Block(&block), &mut |node| {
        if let Node::Expr(expr) = node {
            finder.look_at(expr);
        }
        Inside::Enter
    });
    finder.may_swallow
}

struct Finder<'ast> {
    transaction: String,
    /// The expressions whose error ends the body.
    returned: Vec<&'ast Expr>,
    may_swallow: bool,
}

impl<'ast> Finder<'ast> {
    fn look_at(&mut self, expr: &'ast Expr) {
        let is_returned = self
            .returned
            .iter()
            .any(|returned| ptr::eq(*returned, expr));
        match expr {
            Expr::Try(tried) => self.returned.push(&tried.expr),
            Expr::Return(early) => self.returned.extend(early.expr.as_deref()),
            Expr::MethodCall(call) if call.method == "expect" || call.method == "unwrap" => {
                self.returned.push(&call.receiver)
            }
            Expr::MethodCall(call)
                if is_returned && KEEP_ERROR.iter().any(|name| call.method == name) =>
            {
                self.returned.push(&call.receiver);
            }
            Expr::Await(awaited) if !is_returned => {
                self.may_swallow |= mentions(awaited.base.to_token_stream(), &self.transaction)
            }
            _ => {}
        }
    }
}
