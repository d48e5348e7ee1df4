//! Tells the tasks that a retry need not know of, or does know of, from the rest.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, ExprAwait, ExprMethodCall, Macro, Pat};

use crate::tokens::{anywhere, expressions, mentions, word_of};

pub(super) fn is_spawn(name: &str) -> bool {
    let kinds = [
        "",
        "_blocking",
        "_blocking_on",
        "_fifo",
        "_local",
        "_local_on",
        "_ok",
        "_on",
        "_pinned",
        "_scoped",
    ];
    name.strip_prefix("spawn")
        .is_some_and(|kind| kinds.contains(&kind))
}

#[derive(Default)]
pub(super) struct Spawns {
    /// The locals that hold a `RetryContext`, or a task that runs in one.
    in_context: Vec<Ident>,
    /// The second halves of `let (client, connection) = connect(…)`, which only move bytes.
    connections: Vec<Ident>,
}

impl Spawns {
    pub(super) fn note_local(&mut self, pattern: &Pat, value: &Expr) {
        let opens_connection = || {
            let is_opening = |word: String| word.contains("connect") || word.contains("handshake");
            anywhere(value.to_token_stream(), &|rest| {
                word_of(&rest[0]).is_some_and(is_opening)
            })
        };
        match pattern {
            Pat::Type(typed) => self.note_local(&typed.pat, value),
            Pat::Ident(name) if self.has_context(value) => self.in_context.push(name.ident.clone()),
            Pat::Ident(name) if self.drives_connection(value) => {
                self.connections.push(name.ident.clone())
            }
            Pat::Tuple(pair) if pair.elems.len() == 2 && opens_connection() => {
                if let Pat::Ident(second) = &pair.elems[1] {
                    self.connections.push(second.ident.clone());
                }
            }
            _ => {}
        }
    }

    pub(super) fn is_harmless(&self, task: &Expr) -> bool {
        self.has_context(task) || self.drives_connection(task)
    }

    /// A context that came from outside the body is known by its methods.
    fn has_context(&self, task: &Expr) -> bool {
        let tokens = task.to_token_stream();
        let mut entered = EntersContext::default();
        entered.visit_expr(task);
        entered.is_found
            || self
                .in_context
                .iter()
                .any(|name| mentions(tokens.clone(), &name.to_string()))
    }

    /// It is the connection, or an async block that awaits nothing else.
    fn drives_connection(&self, task: &Expr) -> bool {
        match task {
            Expr::Path(path) => path
                .path
                .get_ident()
                .is_some_and(|name| self.connections.contains(name)),
            Expr::MethodCall(adapted) => self.drives_connection(&adapted.receiver),
            Expr::Async(block) => {
                let mut awaited = Awaited::default();
                awaited.visit_block(&block.block);
                !awaited.0.is_empty()
                    && awaited
                        .0
                        .iter()
                        .all(|future| self.drives_connection(future))
            }
            _ => false,
        }
    }
}

/// Finds a `RetryContext`, or a `scope(future)` or `run(closure)` on a value with "context" in its
/// name.
#[derive(Default)]
struct EntersContext {
    is_found: bool,
    /// In there, `RetryContext::current()` is the task's own, which belongs to no attempt.
    is_inside_task: bool,
}

impl<'ast> Visit<'ast> for EntersContext {
    fn visit_expr(&mut self, expr: &'ast Expr) {
        let was_inside = self.is_inside_task;
        self.is_inside_task |= matches!(expr, Expr::Async(_) | Expr::Closure(_));
        if let Expr::Path(path) = expr {
            let has = |word| mentions(path.to_token_stream(), word);
            self.is_found |= has("RetryContext") && !(self.is_inside_task && has("current"));
        }
        visit::visit_expr(self, expr);
        self.is_inside_task = was_inside;
    }

    fn visit_expr_method_call(&mut self, call: &'ast ExprMethodCall) {
        let is_context = || {
            let is_its_name = |word: String| word.contains("context") || word.contains("ctx");
            anywhere(call.receiver.to_token_stream(), &|rest| {
                word_of(&rest[0]).is_some_and(is_its_name)
            })
        };
        self.is_found |= (call.method == "scope" || call.method == "run")
            && call.args.len() == 1
            && is_context();
        visit::visit_expr_method_call(self, call);
    }
}

#[derive(Default)]
struct Awaited(Vec<Expr>);

impl<'ast> Visit<'ast> for Awaited {
    fn visit_expr_await(&mut self, awaited: &'ast ExprAwait) {
        self.0.push((*awaited.base).clone());
        visit::visit_expr_await(self, awaited);
    }

    fn visit_macro(&mut self, call: &'ast Macro) {
        for expr in expressions(call.tokens.clone()) {
            self.visit_expr(&expr);
        }
    }
}
