//! Walks a body in the order in which it is written, and notes each hazard that the body itself
//! does not answer.

use proc_macro2::Span;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, ExprAssign, ExprCall, ExprMethodCall, Item, Local, Macro};

use super::appends::Appends;
use super::keys::Keys;
use super::requests::Requests;
use super::spawns::{Spawns, is_spawn};
use crate::tokens::{expressions, is_macro_among, mentions};

#[derive(Clone, Copy)]
pub(super) enum Hazard {
    /// A POST or a PATCH.
    Request,
    Commit,
    Spawn,
    /// A write to a file that was opened for appending.
    Append,
    KeyInLoop,
}

#[derive(Default)]
pub(super) struct Finder {
    found: Vec<(Hazard, Span)>,
    requests: Requests,
    spawns: Spawns,
    appends: Appends,
    keys: Keys,
    /// How many loops the walk is inside, the closures of iterators included.
    loops: u32,
    /// Whether the walk is inside a `commit!`, or has passed a `committing()`.
    is_in_commit: bool,
}

impl Finder {
    pub(super) fn finish(mut self, has_key: bool) -> Vec<(Hazard, Span)> {
        self.found.extend(
            self.requests
                .unanswered(has_key)
                .map(|span| (Hazard::Request, span)),
        );
        self.found
    }

    fn in_loop(&mut self, walk: impl FnOnce(&mut Self)) {
        self.loops += 1;
        walk(self);
        self.loops -= 1;
    }

    fn note_arguments<'a>(&mut self, arguments: impl IntoIterator<Item = &'a Expr>) {
        let key = arguments
            .into_iter()
            .find_map(|argument| self.keys.as_it_is(argument));
        self.found.extend(
            key.filter(|_| self.loops > 0)
                .map(|span| (Hazard::KeyInLoop, span)),
        );
    }

    fn note_write(&mut self, name: &syn::Ident, target: Option<&Expr>) {
        if !self.is_in_commit && self.appends.is_written_by(name, target) {
            self.found.push((Hazard::Append, name.span()));
        }
    }

    fn note_spawn<'a>(&mut self, name: &syn::Ident, arguments: impl IntoIterator<Item = &'a Expr>) {
        // `Command::spawn()` has no argument.
        let tasks = Vec::from_iter(arguments);
        let is_hazard = is_spawn(&name.to_string()) && !tasks.is_empty() && !self.is_in_commit;
        if is_hazard && !tasks.iter().any(|task| self.spawns.is_harmless(task)) {
            self.found.push((Hazard::Spawn, name.span()));
        }
    }
}

impl<'ast> Visit<'ast> for Finder {
    fn visit_item(&mut self, _: &'ast Item) {}

    fn visit_expr(&mut self, expr: &'ast Expr) {
        match expr {
            Expr::ForLoop(_) | Expr::Loop(_) | Expr::While(_) => {
                self.in_loop(|finder| visit::visit_expr(finder, expr))
            }
            Expr::MethodCall(call) if maps_an_iterator(call) => {
                self.in_loop(|finder| visit::visit_expr(finder, expr))
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_local(&mut self, local: &'ast Local) {
        let before = self.requests.position();
        visit::visit_local(self, local);
        if let Some(init) = &local.init {
            self.requests.note_stored(before, &init.expr, &local.pat);
            self.keys.note_local(&local.pat, &init.expr);
            self.spawns.note_local(&local.pat, &init.expr);
            self.appends.note_local(&local.pat, &init.expr);
        }
    }

    fn visit_expr_assign(&mut self, assign: &'ast ExprAssign) {
        let before = self.requests.position();
        visit::visit_expr_assign(self, assign);
        self.requests
            .note_stored(before, &assign.right, &assign.left);
    }

    fn visit_expr_path(&mut self, path: &'ast syn::ExprPath) {
        self.requests.note_path(&path.path);
    }

    fn visit_expr_call(&mut self, call: &'ast ExprCall) {
        visit::visit_expr_call(self, call);
        self.note_arguments(&call.args);
        let Expr::Path(function) = &*call.func else {
            return;
        };
        self.requests.note_function(&function.path);
        if let Some(last) = function.path.segments.last() {
            self.note_spawn(&last.ident, &call.args);
            // `copy` takes its source first.
            let target = call.args.get(usize::from(last.ident == "copy"));
            self.note_write(&last.ident, target);
        }
    }

    fn visit_expr_method_call(&mut self, call: &'ast ExprMethodCall) {
        let before = self.requests.position();
        visit::visit_expr_method_call(self, call);
        self.requests
            .note_method(before, call, self.is_in_commit, &self.keys);
        self.note_arguments(&call.args);
        self.note_spawn(&call.method, &call.args);
        self.appends.note_method(call);
        // `.write(true)` only says how to open the file.
        if !matches!(call.args.first(), Some(flag) if is_boolean(flag)) {
            self.note_write(&call.method, Some(&call.receiver));
        }
        if call.method == "commit" && call.args.is_empty() && !self.is_in_commit {
            self.found.push((Hazard::Commit, call.method.span()));
        }
        self.is_in_commit |= call.method == "committing";
    }

    fn visit_macro(&mut self, call: &'ast Macro) {
        // These check their own bodies, by their own options.
        if is_macro_among(call, &["resuming", "retrying"]) {
            return;
        }
        let (is_commit, was_in_commit) = (is_macro_among(call, &["commit"]), self.is_in_commit);
        self.is_in_commit |= is_commit;
        let arguments = expressions(call.tokens.clone());
        if let Some(last) = call.path.segments.last() {
            self.note_write(&last.ident, arguments.first());
        }
        for expr in arguments {
            let before = self.requests.position();
            self.visit_expr(&expr);
            if is_commit {
                self.requests.note_sent(before, &expr, true);
            }
        }
        if is_commit {
            self.is_in_commit = was_in_commit;
        }
    }
}

fn is_boolean(expr: &Expr) -> bool {
    matches!(expr, Expr::Lit(value) if matches!(value.lit, syn::Lit::Bool(_)))
}

/// `orders.iter().map(|order| …)` and its like. An `Option` has a `map` too.
fn maps_an_iterator(call: &ExprMethodCall) -> bool {
    let name = call.method.to_string();
    let is_adapter =
        name.contains("for_each") || ["map", "flat_map", "filter_map", "then"].contains(&&*name);
    is_adapter
        && ["chunks", "into_iter", "iter"]
            .iter()
            .any(|word| mentions(call.receiver.to_token_stream(), word))
}
