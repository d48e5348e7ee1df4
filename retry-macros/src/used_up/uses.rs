//! What the body does with the names that it takes from around it.
//!
//! The body is parsed for this alone, and is still pasted as it was written. One that does not
//! parse has no uses.

use std::ptr;

use proc_macro2::{Group, Ident, Span};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    Arm, BinOp, Block, Expr, ExprAsync, ExprBinary, ExprCall, ExprClosure, ExprForLoop, ExprIf,
    ExprIndex, ExprLet, ExprLoop, ExprMatch, ExprMethodCall, ExprReference, ExprUnsafe, ExprWhile,
    FieldValue, Item, Local, Macro, Pat, PatIdent, Stmt,
};

use super::Access;
use super::flow::{Change, Flow, Use, Waiting};
use super::methods::{self, TAKES_FUNCTION, begins_with, is_among};
use super::names::Names;
use super::place::{Place, Way};
use super::syntax::{
    has_cfg, is_empty, is_exclusive, is_success, is_text, tested_insert, values_of, without_deref,
};
use crate::tokens::{expressions, is_macro_among, is_punct, mentions};

/// Macros that neither leave the function nor await.
const QUIET_MACROS: &[&str] = &[
    "assert",
    "assert_eq",
    "assert_ne",
    "dbg",
    "debug",
    "debug_assert",
    "eprint",
    "eprintln",
    "error",
    "format",
    "info",
    "panic",
    "print",
    "println",
    "trace",
    "vec",
    "warn",
    "write",
    "writeln",
];
/// Other macros whose arguments are expressions, and which bind no name.
const PLAIN_MACROS: &[&str] = &["bail", "commit", "ensure", "join", "try_join"];

#[derive(Default)]
pub(super) struct Uses {
    /// Those whose traces a retry can find, in the body's order.
    pub(super) exposed: Vec<Use>,
    /// The names that are surely used by value.
    pub(super) moves: Vec<Ident>,
}

impl Uses {
    /// Inside an unknown macro, which may bind any name, only those that are `known` count.
    pub(super) fn of(body: &Group, known: &[&Ident], can_fail_after_body: bool) -> Self {
        let Ok(block) = syn::parse2::<Block>(body.to_token_stream()) else {
            return Self::default();
        };
        let mut reader = Reader {
            names: Names {
                known,
                ..Names::default()
            },
            flow: Flow::default(),
            moves: Vec::new(),
            results: values_of(&block),
            can_fail_after_body,
            statement: None,
        };
        reader.visit_block(&block);
        reader.flow.may_fail();
        Self {
            exposed: reader.flow.into_exposed(),
            moves: reader.moves,
        }
    }
}

struct Reader<'ast> {
    names: Names<'ast>,
    flow: Flow,
    moves: Vec<Ident>,
    /// The expressions whose value is the body's.
    results: Vec<&'ast Expr>,
    can_fail_after_body: bool,
    /// The call that is the whole of the current statement, so that its value is thrown away.
    statement: Option<*const ExprMethodCall>,
}

impl Reader<'_> {
    fn note(&mut self, expr: &Expr, change: Change, span: Span) {
        if let Some(place) = self.names.outer_place(expr) {
            self.flow.note(place, change, span);
        }
    }

    /// Only a name, or a field of one, has a type that generated code can ask for.
    fn note_access(&mut self, expr: &Expr, access: Access) {
        let (place, span) = match without_deref(expr) {
            // The body's own name for a whole value was noted where it was bound.
            name @ Expr::Path(_) => {
                let is_outer = self.names.outer_name(name).is_some();
                (
                    self.names
                        .outer_place(name)
                        .filter(|place| is_outer || !place.fields.is_empty()),
                    name.span(),
                )
            }
            whole @ Expr::Field(field) => (self.names.outer_place(whole), field.member.span()),
            _ => return,
        };
        if let Some(place) = place.filter(|place| place.way == Way::Direct) {
            self.flow.note(place, Change::Access(access), span);
        }
    }

    fn note_move(&mut self, expr: &Expr) {
        if !self.names.is_uncertain && !self.names.follows_unknown_macro {
            self.moves.extend(self.names.outer_name(expr).cloned());
        }
    }

    fn note_write(&mut self, writer: &Expr, span: Span) {
        match without_deref(writer) {
            Expr::Path(_) | Expr::Field(_) if self.is_direct(writer) => {
                self.note_access(writer, Access::Exclusive)
            }
            // `&self.file` and `&mut self.out` have been noted as what they are.
            _ if self.is_direct(writer) => {}
            _ => self.note(writer, Change::Write, span),
        }
    }

    fn is_direct(&self, expr: &Expr) -> bool {
        self.names
            .outer_place(expr)
            .is_some_and(|place| place.way == Way::Direct)
    }

    /// What a method does to its receiver. `was_seen` if the body has mentioned that before.
    fn note_call(
        &mut self,
        call @ ExprMethodCall {
            receiver,
            method,
            args,
            ..
        }: &ExprMethodCall,
        is_statement: bool,
        was_seen: bool,
    ) {
        let Some(place) = self.names.outer_place(receiver) else {
            return;
        };
        if is_among(method, "contains contains_key get") {
            self.flow.asked.push(place.clone());
        } else if method == "insert" && is_statement && self.flow.asked.contains(&place) {
            self.flow
                .note(place.clone(), Change::InsertAfterLookUp, method.span());
        }
        let reads_all = is_among(method, "read_to_end read_to_string")
            && args.first().is_some_and(is_exclusive);
        if methods::rewinds(call) || methods::clears(method) && !was_seen {
            self.flow.reset.push(place);
        } else if methods::drains(call) || methods::clears(method) {
            self.flow.note(place, Change::Drain, method.span());
        } else if methods::writes(method) {
            self.note_write(receiver, method.span());
        } else if methods::writes_record(method) {
            self.flow.note(place, Change::Write, method.span());
        } else if reads_all && !place.fields.is_empty() {
            self.flow.note(place, Change::ReadToEnd, method.span());
        } else if methods::appends(method) && is_statement && place.way != Way::Direct {
            self.flow.note(place, Change::Append, method.span());
        } else if let Some(access) = methods::access(method, !is_statement) {
            // One `push` onto a captured local is mostly a record of the attempt, and many are its
            // output.
            let is_record = method == "push"
                && self.flow.loops == 0
                && place.fields.is_empty()
                && !self.names.known.contains(&&place.root);
            if !is_record {
                self.note_access(receiver, access);
            }
        }
    }

    fn note_assignment(&mut self, target: &Expr, change: Change) {
        // The body's own name gets a new value, and the place that it stood for keeps its own.
        if !matches!(target, Expr::Path(_)) || self.names.outer_name(target).is_some() {
            let last = target.to_token_stream().into_iter().last();
            self.note(
                target,
                change,
                last.map_or_else(|| target.span(), |last| last.span()),
            );
        }
    }

    fn note_operator(
        &mut self,
        ExprBinary {
            left, op, right, ..
        }: &ExprBinary,
    ) {
        let operator = op.to_token_stream().to_string();
        if operator.ends_with('=') && !["==", "!=", "<=", ">="].contains(&&*operator) {
            let is_count = operator == "+=" && right.to_token_stream().to_string() == "1";
            self.note_assignment(
                left,
                if is_count {
                    Change::Assignment
                } else {
                    Change::Arithmetic
                },
            );
        }
        if matches!(op, BinOp::AddAssign(_)) && is_text(right) {
            self.note_access(left, Access::Exclusive);
        }
    }

    /// Reads an expression that is only looked at, or replaced, which does not count as using a
    /// name.
    fn look_at(&mut self, expr: &Expr) {
        match without_deref(expr) {
            name @ Expr::Path(_) => self.flow.seen.extend(self.names.outer_place(name)),
            _ => self.visit_expr(expr),
        }
    }

    fn end_attempt(&mut self, result: Option<&Expr>) {
        if result.is_some_and(is_success) && !self.can_fail_after_body {
            self.flow.succeed()
        } else {
            self.flow.may_fail()
        }
    }

    /// Binds the pattern's names, and reads the guard of a `match` arm.
    fn bind(&mut self, pattern: &Pat, alias: Option<Place>) {
        match pattern {
            Pat::Guard(guarded) => {
                self.names.bind(&guarded.pat, alias);
                self.visit_expr(&guarded.guard);
            }
            _ => self.names.bind(pattern, alias),
        }
    }

    fn scoped(&mut self, read: impl FnOnce(&mut Self)) {
        let (bound, reset) = (self.names.bound.len(), self.flow.reset.len());
        read(self);
        self.names.bound.truncate(bound);
        self.flow.reset.truncate(reset);
    }

    /// Reads what need not run. It gives the uses that wait after it, and goes back to those that
    /// waited before.
    fn branch(&mut self, read: impl FnOnce(&mut Self)) -> Waiting {
        let before = self.flow.waiting();
        self.scoped(read);
        self.flow.go_back(&before)
    }

    /// Reads what may run any number of times.
    fn repeated(&mut self, read: impl FnOnce(&mut Self)) {
        self.flow.loops += 1;
        self.branch(read);
        self.flow.loops -= 1;
    }

    fn uncertain_if(&mut self, is_uncertain: bool, read: impl FnOnce(&mut Self)) {
        let was_uncertain = self.names.is_uncertain;
        self.names.is_uncertain |= is_uncertain;
        read(self);
        self.names.is_uncertain = was_uncertain;
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_block(&mut self, block: &Block) {
        self.scoped(|reader| {
            // An item is in scope in the whole of its block.
            for statement in &block.stmts {
                match statement {
                    Stmt::Item(Item::Fn(function)) => {
                        reader.names.bound.push((function.sig.ident.clone(), None))
                    }
                    Stmt::Item(Item::Use(import)) => {
                        reader.names.bind_every_word(import.to_token_stream())
                    }
                    _ => {}
                }
            }
            visit::visit_block(reader, block);
        });
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        if let Stmt::Expr(Expr::MethodCall(call), Some(_)) = statement {
            self.statement = Some(call);
        }
        let before = has_cfg(statement).then(|| self.flow.waiting());
        self.uncertain_if(before.is_some(), |reader| {
            visit::visit_stmt(reader, statement)
        });
        if let Some(left_out) = before {
            self.flow.merge(left_out);
        }
        match statement {
            Stmt::Macro(call) if !is_plain(&call.mac) => {
                let is_mentioned =
                    |name: &&Ident| mentions(call.mac.tokens.clone(), &name.to_string());
                self.names.follows_unknown_macro |= self.names.known.iter().any(is_mentioned);
                self.names.bind_every_word(call.mac.tokens.clone());
            }
            _ => {}
        }
    }

    fn visit_item(&mut self, _: &Item) {}

    fn visit_local(&mut self, local: &Local) {
        let Some(init) = &local.init else {
            return self.visit_pat(&local.pat);
        };
        let (alias, seen) = (self.names.alias(&init.expr), self.flow.seen.len());
        self.visit_expr(&init.expr);
        // To give a place another name is not yet to read it.
        if alias.as_ref().is_some_and(|place| place.way != Way::Cloned) {
            self.flow.seen.truncate(seen);
        }
        if let Some((_, otherwise)) = &init.diverge {
            self.branch(|reader| reader.visit_expr(otherwise));
        }
        self.note_access(&init.expr, Access::Passed);
        self.bind(&local.pat, alias);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        visit::visit_expr(self, expr);
        match expr {
            Expr::Try(_) | Expr::Await(_) => self.flow.may_fail(),
            Expr::Break(jump) if jump.label.is_some() => self.flow.may_fail(),
            Expr::Return(early) => self.end_attempt(early.expr.as_deref()),
            Expr::Binary(operation) => self.note_operator(operation),
            Expr::Field(_) => self.flow.seen.extend(self.names.outer_place(expr)),
            Expr::Path(_) => {
                self.flow.seen.extend(self.names.outer_place(expr));
                self.note_access(expr, Access::Mentioned);
            }
            _ => {}
        }
        if self.results.iter().any(|result| ptr::eq(*result, expr)) {
            self.end_attempt(Some(expr));
        }
    }

    fn visit_pat_ident(&mut self, pattern: &PatIdent) {
        self.names.bind_plainly(&Pat::Ident(pattern.clone()));
    }

    fn visit_expr_if(&mut self, choice: &ExprIf) {
        let mut after_first = Waiting::default();
        self.scoped(|reader| {
            reader.visit_expr(&choice.cond);
            if let Some(insert) = tested_insert(&choice.cond) {
                reader.note(&insert.receiver, Change::TestedInsert, insert.method.span());
            }
            after_first = reader.branch(|reader| reader.visit_block(&choice.then_branch));
        });
        if let Some((_, otherwise)) = &choice.else_branch {
            self.visit_expr(otherwise);
        }
        self.flow.merge(after_first);
    }

    fn visit_expr_match(&mut self, choice: &ExprMatch) {
        self.visit_expr(&choice.expr);
        let alias = self.names.alias(&choice.expr);
        let read_arm = |reader: &mut Self, arm: &Arm| {
            reader.uncertain_if(!arm.attrs.is_empty(), |reader| {
                reader.bind(&arm.pat, alias.clone());
                reader.visit_expr(&arm.body);
            });
        };
        let after_arms = Vec::from_iter(
            choice
                .arms
                .iter()
                .map(|arm| self.branch(|reader| read_arm(reader, arm))),
        );
        self.flow.go_back(&Waiting::default());
        for after_arm in after_arms {
            self.flow.merge(after_arm);
        }
    }

    fn visit_expr_let(&mut self, test: &ExprLet) {
        self.visit_expr(&test.expr);
        self.bind(&test.pat, self.names.alias(&test.expr));
    }

    fn visit_expr_closure(&mut self, closure: &ExprClosure) {
        self.repeated(|reader| visit::visit_expr_closure(reader, closure));
    }

    fn visit_expr_async(&mut self, future: &ExprAsync) {
        let after = self.branch(|reader| {
            // A `return` in it does not end the attempt.
            let could_fail = std::mem::replace(&mut reader.can_fail_after_body, true);
            reader.visit_block(&future.block);
            reader.can_fail_after_body = could_fail;
        });
        self.flow.merge(after);
    }

    fn visit_expr_unsafe(&mut self, block: &ExprUnsafe) {
        // A field in it may be a union's, or behind a pointer.
        self.uncertain_if(true, |reader| reader.visit_block(&block.block));
    }

    fn visit_expr_loop(&mut self, endless: &ExprLoop) {
        self.repeated(|reader| reader.visit_block(&endless.body));
    }

    fn visit_expr_while(&mut self, repeat: &ExprWhile) {
        self.repeated(|reader| visit::visit_expr_while(reader, repeat));
    }

    fn visit_expr_for_loop(&mut self, each: &ExprForLoop) {
        if let Expr::Reference(ExprReference {
            mutability: Some(_),
            expr: all,
            ..
        }) = &*each.expr
        {
            self.look_at(all);
            self.note_access(all, Access::Iterated);
        } else {
            self.visit_expr(&each.expr);
            self.note_access(&each.expr, Access::Passed);
            self.note_move(&each.expr);
        }
        let item = self
            .names
            .alias(&each.expr)
            .map(|all| all.then(Way::Indirect));
        self.repeated(|reader| {
            reader.bind(&each.pat, item);
            reader.visit_block(&each.body);
        });
    }

    fn visit_expr_reference(&mut self, reference: &ExprReference) {
        self.look_at(&reference.expr);
        self.note_access(
            &reference.expr,
            if reference.mutability.is_some() {
                Access::Exclusive
            } else {
                Access::Shared
            },
        );
    }

    fn visit_expr_index(&mut self, item: &ExprIndex) {
        self.look_at(&item.expr);
        self.visit_expr(&item.index);
    }

    fn visit_expr_call(&mut self, call: &ExprCall) {
        visit::visit_expr_call(self, call);
        let function = match &*call.func {
            Expr::Path(path) => path.path.segments.last().map(|last| &last.ident),
            _ => None,
        };
        let emptied = match (function, &Vec::from_iter(&call.args)[..]) {
            (Some(take), &[place]) if take == "take" && is_exclusive(place) => Some(place),
            (Some(replace), &[place, new])
                if replace == "replace" && is_exclusive(place) && is_empty(new) =>
            {
                Some(place)
            }
            (Some(swap), &[one, other]) if swap == "swap" => {
                match (self.names.outer_place(one), self.names.outer_place(other)) {
                    (Some(_), None) => Some(one),
                    (None, Some(_)) => Some(other),
                    _ => None,
                }
            }
            _ => None,
        };
        if let Some((place, function)) = emptied.zip(function) {
            self.note(place, Change::Drain, function.span());
        }
        for argument in &call.args {
            self.note_move(argument);
            if !function.is_some_and(|function| begins_with(function, "spawn")) {
                self.note_access(argument, Access::Passed);
            }
        }
    }

    fn visit_expr_assign(&mut self, assign: &syn::ExprAssign) {
        let place = self
            .names
            .outer_place(&assign.left)
            .filter(|_| !matches!(*assign.left, Expr::Index(_)));
        let was_seen = place
            .as_ref()
            .is_some_and(|place| self.flow.has_seen(place));
        self.visit_expr(&assign.right);
        self.look_at(&assign.left);
        self.note_assignment(&assign.left, Change::Assignment);
        let is_rebinding =
            matches!(*assign.left, Expr::Path(_)) && self.names.outer_name(&assign.left).is_none();
        let Some(place) = place.filter(|_| !is_rebinding) else {
            return;
        };
        if was_seen && is_empty(&assign.right) {
            self.note_access(&assign.left, Access::Exclusive);
        }
        self.flow.reset.push(place);
    }

    fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
        let ExprMethodCall {
            receiver,
            method,
            args,
            ..
        } = call;
        let is_statement = self
            .statement
            .take()
            .is_some_and(|statement| ptr::eq(statement, call));
        let was_seen = self
            .names
            .outer_place(receiver)
            .is_some_and(|place| self.flow.has_seen(&place));
        if methods::only_looks(method) || methods::clears(method) || methods::rewinds(call) {
            self.look_at(receiver);
        } else {
            self.visit_expr(receiver);
        }
        for argument in args {
            if let (true, Expr::Reference(buffer)) = (methods::fills_slice(method), argument) {
                self.look_at(&buffer.expr);
                continue;
            }
            self.visit_expr(argument);
            self.note_move(argument);
            let is_known =
                Place::of(argument).is_some_and(|place| self.names.known.contains(&&place.root));
            if is_known || !begins_with(method, TAKES_FUNCTION) {
                self.note_access(argument, Access::Passed);
            }
        }
        self.note_call(call, is_statement, was_seen);
        match &Vec::from_iter(args)[..] {
            [other @ Expr::Reference(_)] if method == "append" && is_exclusive(other) => {
                self.note(other, Change::Drain, method.span())
            }
            [] if is_among(method, "into into_bytes into_boxed_slice into_string") => {
                self.note_move(receiver)
            }
            _ => {}
        }
    }

    fn visit_field_value(&mut self, field: &FieldValue) {
        self.uncertain_if(!field.attrs.is_empty(), |reader| {
            reader.note_move(&field.expr);
            reader.visit_expr(&field.expr);
        });
    }

    fn visit_macro(&mut self, call: &Macro) {
        let is_select = is_macro_among(call, &["select"]);
        self.uncertain_if(!is_plain(call) && !is_select, |reader| {
            // Nothing says in which order it runs its parts, or whether it runs them.
            for expr in expressions(call.tokens.clone()) {
                let after = reader.branch(|reader| {
                    if is_select {
                        reader.names.bind_branches(call.tokens.clone());
                    }
                    reader.visit_expr(&expr);
                });
                reader.flow.merge(after);
            }
        });
        if is_macro_among(call, &["write", "writeln"]) {
            let first = call
                .tokens
                .clone()
                .into_iter()
                .take_while(|token| !is_punct(token, ','));
            if let Ok(writer) = syn::parse2(first.collect()) {
                self.note_write(&writer, call.path.span());
            }
        }
        if !is_macro_among(call, QUIET_MACROS) {
            self.flow.may_fail();
        }
    }
}

fn is_plain(call: &Macro) -> bool {
    is_macro_among(call, QUIET_MACROS) || is_macro_among(call, PLAIN_MACROS)
}
