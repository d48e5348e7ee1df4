//! Tells the tasks that a retry need not know of, or does know of, from the rest.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::{Expr, ExprMethodCall, Pat};

use crate::tokens::{anywhere, expressions, mentions, word_of};
use crate::walk::{Inside, Node, walk};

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
        enters_context(task, false)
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
                let awaited = awaited_in(Node::Block(&block.block));
                !awaited.is_empty() && awaited.iter().all(|future| self.drives_connection(future))
            }
            _ => false,
        }
    }
}

/// Finds a `RetryContext`, or a `scope(future)` or `run(closure)` on a value with "context" in its
/// name. Inside the task, `RetryContext::current()` is the task's own, which belongs to no attempt.
fn enters_context(root: &Expr, is_inside_task: bool) -> bool {
    let mut is_found = false;
    walk(Node::Expr(root), &mut |node| {
        match node {
            Node::Expr(task @ (Expr::Async(_) | Expr::Closure(_))) if !is_inside_task => {
                is_found |= enters_context(task, true);
                return Inside::Skip;
            }
            Node::Expr(Expr::Path(path)) => {
                let has = |word| mentions(path.to_token_stream(), word);
                is_found |= has("RetryContext") && !(is_inside_task && has("current"));
            }
            Node::Expr(Expr::MethodCall(call)) => is_found |= is_method_of_context(call),
            _ => {}
        }
        Inside::Enter
    });
    is_found
}

fn is_method_of_context(call: &ExprMethodCall) -> bool {
    let is_its_name = |word: String| word.contains("context") || word.contains("ctx");
    (call.method == "scope" || call.method == "run")
        && call.args.len() == 1
        && anywhere(call.receiver.to_token_stream(), &|rest| {
            word_of(&rest[0]).is_some_and(is_its_name)
        })
}

fn awaited_in(root: Node<'_>) -> Vec<Expr> {
    let mut awaited = Vec::new();
    walk(root, &mut |node| {
        match node {
            Node::Expr(Expr::Await(future)) => awaited.push((*future.base).clone()),
            Node::Macro(call) => {
                for expr in expressions(call.tokens.clone()) {
                    awaited.extend(awaited_in(Node::Expr(&expr)));
                }
            }
            _ => {}
        }
        Inside::Enter
    });
    awaited
}
