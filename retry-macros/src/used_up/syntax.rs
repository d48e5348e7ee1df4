//! Small questions about the body's expressions and statements.

use quote::ToTokens;
use syn::{Block, Expr, ExprLit, ExprMethodCall, ExprReference, Lit, Stmt, UnOp};

use crate::tokens::{is_punct, mentions};

/// The last expression of the block, or that of each of its branches.
pub(super) fn values_of(block: &Block) -> Vec<&Expr> {
    match block.stmts.last() {
        Some(Stmt::Expr(last, None)) => branches(last),
        _ => Vec::new(),
    }
}

fn branches(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Block(inner) if inner.label.is_none() => values_of(&inner.block),
        Expr::Group(group) => branches(&group.expr),
        Expr::If(choice) => {
            let otherwise = choice
                .else_branch
                .iter()
                .flat_map(|(_, otherwise)| branches(otherwise));
            values_of(&choice.then_branch)
                .into_iter()
                .chain(otherwise)
                .collect()
        }
        Expr::Match(choice) => choice
            .arms
            .iter()
            .flat_map(|arm| branches(&arm.body))
            .collect(),
        _ => vec![expr],
    }
}

/// `Ok(…)` or `Some(…)`.
pub(crate) fn is_success(expr: &Expr) -> bool {
    let Expr::Call(call) = expr else { return false };
    let last = if let Expr::Path(function) = &*call.func {
        function.path.segments.last()
    } else {
        None
    };
    last.is_some_and(|last| last.ident == "Ok" || last.ident == "Some")
}

pub(super) fn is_text(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Reference(_)
            | Expr::Lit(ExprLit {
                lit: Lit::Str(_),
                ..
            })
    )
}

pub(super) fn has_cfg(statement: &Stmt) -> bool {
    let mut tokens = statement.to_token_stream().into_iter();
    tokens.next().is_some_and(|first| is_punct(&first, '#'))
        && tokens
            .next()
            .is_some_and(|attribute| mentions(attribute.into(), "cfg"))
}

pub(super) fn without_deref(expr: &Expr) -> &Expr {
    match expr {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => without_deref(&unary.expr),
        Expr::Group(group) => without_deref(&group.expr),
        Expr::Paren(paren) => without_deref(&paren.expr),
        _ => expr,
    }
}

/// `&mut place`, or a name that may be such a reference.
pub(super) fn is_exclusive(expr: &Expr) -> bool {
    !matches!(
        expr,
        Expr::Reference(ExprReference {
            mutability: None,
            ..
        })
    )
}

/// `Vec::new()`, `vec![]` and the like.
pub(super) fn is_empty(expr: &Expr) -> bool {
    match expr {
        Expr::Call(call) => {
            let is_named = |name| mentions(call.func.to_token_stream(), name);
            call.args.is_empty() && (is_named("new") || is_named("default"))
                || is_named("with_capacity")
        }
        Expr::Macro(call) => call.mac.tokens.is_empty(),
        _ => false,
    }
}

/// The call in a condition that is `set.insert(item)`, or its negation.
pub(super) fn tested_insert(condition: &Expr) -> Option<&ExprMethodCall> {
    match condition {
        Expr::Unary(negated) => tested_insert(&negated.expr),
        Expr::MethodCall(call) if call.method == "insert" && call.args.len() == 1 => Some(call),
        _ => None,
    }
}
