//! What the body does with the names that it takes from around it.
//!
//! The body is parsed for this alone, and is still pasted as it was written. One that does not parse has no uses.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{
    Arm, BinOp, Block, Expr, ExprCall, ExprClosure, ExprForLoop, ExprIf, ExprLet, ExprLit, ExprLoop, ExprMethodCall,
    ExprReference, ExprWhile, FieldValue, Item, Lit, Local, Macro, Pat, PatIdent, Stmt, UnOp,
};

use super::place::Way;
use super::{Place, is_among};
use crate::tokens::{as_group, expressions, is_punct, mentions, starts_upper};

/// Macros whose arguments are expressions, and which bind no name.
const PLAIN_MACROS: &str = "assert assert_eq assert_ne bail commit dbg debug debug_assert ensure eprint eprintln error format \
                            info join panic print println trace try_join vec warn write writeln";
/// What moves a file, a socket or a receiver on, or hands it out, through a shared reference.
const MOVES_SHARED: &str = "as_ref bytes chain clone into_iter iter read_line recv recv_timeout take try_iter try_recv";
/// How the names of methods begin that move a reader, a writer, an iterator or a stream on, or add to a collection.
const MOVES_EXCLUSIVE: &str = "append blocking_recv by_ref extend next push_str read recv try_next try_recv write";
/// Methods that take a function. A generic one has no type to probe until it is passed.
const TAKES_FUNCTION: &str = "all and_then any filter find flat_map fold for_each inspect is_ map max_by min_by \
                              ok_or_else or_else position reduce retain sort spawn then try_ unwrap_or_else";

/// Each asks more of a name than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    /// As `&name`.
    Shared,
    /// As it is, which may be a `&mut`.
    Passed,
    /// As `&mut name`.
    Exclusive,
    /// By `try_clone`, whose copy may share a position.
    Duplicated,
}

#[derive(Default)]
pub(super) struct Uses {
    /// The most that is asked of each name.
    pub(super) accesses: Vec<(Ident, Access)>,
    pub(super) drains: Vec<(Place, Span)>,
    /// Fields that are read to their end, and not rewound or replaced first.
    pub(super) reads: Vec<(Place, Span)>,
    /// The names that are surely used by value.
    pub(super) moves: Vec<Ident>,
}

impl Uses {
    /// Inside an unknown macro, which may bind any name, only those that are `known` count.
    pub(super) fn of(body: &Group, known: &[&Ident]) -> Self {
        let mut reader = Reader { known, ..Reader::default() };
        if let Ok(block) = syn::parse2::<Block>(body.to_token_stream()) {
            reader.visit_block(&block);
            if !matches!(block.stmts.last(), Some(Stmt::Expr(last, None)) if is_success(last)) {
                reader.may_fail();
            }
        }
        reader.uses
    }
}

#[derive(Default)]
struct Reader<'a> {
    uses: Uses,
    known: &'a [&'a Ident],
    /// The body's own names, innermost last, each with the outer place that it is another name for.
    bound: Vec<(Ident, Option<Place>)>,
    in_unknown_macro: bool,
    /// One that may have bound a known name anew.
    follows_unknown_macro: bool,
    loops: u32,
    rewound: Vec<Place>,
    /// Drains whose items are thrown away. They lose nothing if they are the last step.
    clearings: Vec<(Place, Span)>,
}

impl Reader<'_> {
    fn outer_place(&self, expr: &Expr) -> Option<Place> {
        let place = Place::of(expr)?;
        let Some((_, alias)) = self.bound.iter().rfind(|(name, _)| *name == place.root) else {
            let is_local = !self.in_unknown_macro && (place.way == Way::Locked || !starts_upper(&place.root));
            return (is_local || place.root == "self" || self.known.contains(&&place.root)).then_some(place);
        };
        let mut whole = alias.clone()?;
        whole.fields.extend(place.fields);
        whole.way = if place.way == Way::Direct { whole.way } else { place.way };
        Some(whole)
    }

    fn note_access(&mut self, expr: &Expr, access: Access) {
        let Expr::Path(path) = without_deref(expr) else { return };
        let Some(name) = path.path.get_ident().filter(|name| self.bound.iter().all(|(bound, _)| bound != *name)) else {
            return;
        };
        if self.outer_place(expr).is_none() {
            return;
        }
        match self.uses.accesses.iter_mut().find(|(known, _)| known == name) {
            Some(known) if known.1 < access => *known = (name.clone(), access),
            Some(_) => {}
            None => self.uses.accesses.push((name.clone(), access)),
        }
    }

    fn note_move(&mut self, expr: &Expr) {
        let name = if let Expr::Path(path) = expr { path.path.get_ident() } else { None };
        let is_outer = |name: &&Ident| self.bound.iter().all(|(bound, _)| bound != *name);
        let is_sure = !self.in_unknown_macro && !self.follows_unknown_macro;
        self.uses.moves.extend(name.filter(is_outer).filter(|_| is_sure).cloned());
    }

    fn note_drain(&mut self, expr: &Expr, by: &Ident) {
        let place = self.outer_place(expr).filter(|place| place.way != Way::Cloned);
        self.uses.drains.extend(place.map(|place| (place, by.span())));
    }

    /// The type of a field is not probed, but only a reader has these methods.
    fn note_read(&mut self, ExprMethodCall { receiver, method, args, .. }: &ExprMethodCall) {
        let Some(place) = self.outer_place(receiver).filter(|it| !it.fields.is_empty() && it.way != Way::Cloned) else {
            return;
        };
        let reads_all = is_among(method, "read_to_end read_to_string") && args.first().is_some_and(is_exclusive);
        if is_among(method, "rewind seek set_position") {
            self.rewound.push(place);
        } else if reads_all && !self.rewound.iter().any(|rewound| rewound.contains(&place)) {
            self.uses.reads.push((place, method.span()));
        }
    }

    fn may_fail(&mut self) {
        self.uses.drains.append(&mut self.clearings);
    }

    /// `let name = place`, also with `Ok(name)` or `Some(name)`, makes another name for that place.
    fn bind(&mut self, pattern: &Pat, value: &Expr) {
        let alias = self.outer_place(value).filter(|_| !matches!(value, Expr::Field(_) | Expr::Unary(_)));
        match pattern {
            Pat::Ident(PatIdent { ident, .. }) => self.bound.push((ident.clone(), alias)),
            Pat::TupleStruct(wrapped) if wrapped.elems.len() == 1 => self.bind(&wrapped.elems[0], value),
            _ => self.visit_pat(pattern),
        }
    }

    /// The names of `select!` are those in the patterns before each `=`.
    fn bind_branches(&mut self, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        for branch in tokens.split(|token| is_comma(token) || as_group(token, Delimiter::Brace).is_some()) {
            let pattern = branch.iter().take_while(|token| !is_punct(token, '='));
            self.bind_every_word(pattern.cloned().collect());
        }
    }

    fn scoped(&mut self, read: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        read(self);
        self.bound.truncate(outer);
    }

    fn repeated(&mut self, read: impl FnOnce(&mut Self)) {
        self.loops += 1;
        self.scoped(read);
        self.loops -= 1;
    }

    fn bind_every_word(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => self.bind_every_word(group.stream()),
                TokenTree::Ident(word) if word != "self" && !self.known.contains(&&word) => {
                    self.bound.push((word, None))
                }
                _ => {}
            }
        }
    }
}

impl<'ast> Visit<'ast> for Reader<'_> {
    fn visit_block(&mut self, block: &'ast Block) {
        self.scoped(|reader| {
            // An item is in scope in the whole of its block.
            for statement in &block.stmts {
                match statement {
                    Stmt::Item(Item::Fn(function)) => reader.bound.push((function.sig.ident.clone(), None)),
                    Stmt::Item(Item::Use(import)) => reader.bind_every_word(import.to_token_stream()),
                    _ => {}
                }
            }
            visit::visit_block(reader, block);
        });
    }

    fn visit_stmt(&mut self, statement: &'ast Stmt) {
        // Under a `#[cfg]`, a name need not exist.
        let was_unknown = self.in_unknown_macro;
        self.in_unknown_macro |= has_cfg(statement);
        let drains = self.uses.drains.len();
        visit::visit_stmt(self, statement);
        self.in_unknown_macro = was_unknown;
        match statement {
            Stmt::Expr(Expr::MethodCall(call), Some(_)) if is_drain(call) && self.uses.drains.len() > drains => {
                self.clearings.extend(self.uses.drains.pop());
            }
            Stmt::Macro(call) if !is_plain(&call.mac) => {
                let is_mentioned = |name: &&Ident| mentions(call.mac.tokens.clone(), &name.to_string());
                self.follows_unknown_macro |= self.known.iter().any(is_mentioned);
                self.bind_every_word(call.mac.tokens.clone());
            }
            _ => {}
        }
    }

    fn visit_item(&mut self, _: &'ast Item) {}

    fn visit_local(&mut self, local: &'ast Local) {
        let Some(init) = &local.init else { return self.visit_pat(&local.pat) };
        self.visit_local_init(init);
        self.note_access(&init.expr, Access::Passed);
        self.bind(&local.pat, &init.expr);
    }

    fn visit_expr(&mut self, expr: &'ast Expr) {
        visit::visit_expr(self, expr);
        match expr {
            Expr::Try(_) | Expr::Await(_) | Expr::Return(_) => self.may_fail(),
            Expr::Binary(sum) if matches!(sum.op, BinOp::AddAssign(_)) && is_text(&sum.right) => {
                self.note_access(&sum.left, Access::Exclusive);
            }
            _ => {}
        }
    }

    fn visit_pat_ident(&mut self, pattern: &'ast PatIdent) {
        self.bound.push((pattern.ident.clone(), None));
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_arm(&mut self, arm: &'ast Arm) {
        self.scoped(|reader| visit::visit_arm(reader, arm));
    }

    fn visit_expr_closure(&mut self, closure: &'ast ExprClosure) {
        self.scoped(|reader| visit::visit_expr_closure(reader, closure));
    }

    fn visit_expr_if(&mut self, branch: &'ast ExprIf) {
        self.scoped(|reader| visit::visit_expr_if(reader, branch));
    }

    fn visit_expr_let(&mut self, test: &'ast ExprLet) {
        self.visit_expr(&test.expr);
        self.bind(&test.pat, &test.expr);
    }

    fn visit_expr_loop(&mut self, endless: &'ast ExprLoop) {
        self.repeated(|reader| reader.visit_block(&endless.body));
    }

    fn visit_expr_while(&mut self, repeat: &'ast ExprWhile) {
        self.repeated(|reader| visit::visit_expr_while(reader, repeat));
    }

    fn visit_expr_for_loop(&mut self, each: &'ast ExprForLoop) {
        self.note_access(&each.expr, Access::Passed);
        self.note_move(&each.expr);
        self.visit_expr(&each.expr);
        self.repeated(|reader| {
            reader.bind(&each.pat, &each.expr);
            reader.visit_block(&each.body);
        });
    }

    fn visit_expr_reference(&mut self, reference: &'ast ExprReference) {
        self.note_access(
            &reference.expr,
            if reference.mutability.is_some() { Access::Exclusive } else { Access::Shared },
        );
        self.visit_expr(&reference.expr);
    }

    fn visit_expr_call(&mut self, call: &'ast ExprCall) {
        let function = match &*call.func {
            Expr::Path(path) => path.path.segments.last().map(|last| &last.ident),
            _ => None,
        };
        match (function, &Vec::from_iter(&call.args)[..]) {
            (Some(take), [place]) if take == "take" && is_exclusive(place) => self.note_drain(place, take),
            (Some(replace), [place, new]) if replace == "replace" && is_exclusive(place) && is_empty(new) => {
                self.note_drain(place, replace);
            }
            (Some(swap), [one, other]) if swap == "swap" => match (self.outer_place(one), self.outer_place(other)) {
                (Some(_), None) => self.note_drain(one, swap),
                (None, Some(_)) => self.note_drain(other, swap),
                _ => {}
            },
            _ => {}
        }
        if !function.is_some_and(|function| begins_with(function, "spawn")) {
            call.args.iter().for_each(|argument| self.note_access(argument, Access::Passed));
        }
        call.args.iter().for_each(|argument| self.note_move(argument));
        visit::visit_expr_call(self, call);
    }

    fn visit_expr_assign(&mut self, assign: &'ast syn::ExprAssign) {
        self.rewound.extend(self.outer_place(&assign.left));
        visit::visit_expr_assign(self, assign);
    }

    fn visit_expr_method_call(&mut self, call: &'ast ExprMethodCall) {
        let ExprMethodCall { receiver, method, args, .. } = call;
        self.note_read(call);
        if is_drain(call) {
            self.note_drain(receiver, method);
        } else if let (true, [other @ Expr::Reference(_)]) = (method == "append", &Vec::from_iter(args)[..]) {
            if is_exclusive(other) {
                self.note_drain(other, method);
            }
        }
        // One `push` in an attempt is mostly a record of it, and many are its output.
        if method == "try_clone" {
            self.note_access(receiver, Access::Duplicated);
        } else if begins_with(method, MOVES_EXCLUSIVE) && !method.to_string().ends_with("_at")
            || self.loops > 0 && begins_with(method, "push")
        {
            self.note_access(receiver, Access::Exclusive);
        } else if is_among(method, MOVES_SHARED) {
            self.note_access(receiver, Access::Shared);
        }
        if is_among(method, "into into_bytes into_boxed_slice into_string") {
            self.note_move(receiver);
        }
        for argument in args {
            self.note_move(argument);
            let is_known = Place::of(argument).is_some_and(|place| self.known.contains(&&place.root));
            if is_known || !begins_with(method, TAKES_FUNCTION) {
                self.note_access(argument, Access::Passed);
            }
        }
        visit::visit_expr_method_call(self, call);
    }

    fn visit_field_value(&mut self, field: &'ast FieldValue) {
        if field.attrs.is_empty() {
            self.note_move(&field.expr);
        }
        self.visit_expr(&field.expr);
    }

    fn visit_macro(&mut self, call: &'ast Macro) {
        let was_unknown = self.in_unknown_macro;
        let is_select = call.path.segments.last().is_some_and(|last| last.ident == "select");
        self.in_unknown_macro |= !is_plain(call) && !is_select;
        if call.path.is_ident("write") || call.path.is_ident("writeln") {
            if let Ok(writer) =
                syn::parse2(call.tokens.clone().into_iter().take_while(|token| !is_comma(token)).collect())
            {
                self.note_access(&writer, Access::Exclusive);
            }
        }
        self.scoped(|reader| {
            if is_select {
                reader.bind_branches(call.tokens.clone());
            }
            for expr in expressions(call.tokens.clone()) {
                reader.visit_expr(&expr);
            }
        });
        self.in_unknown_macro = was_unknown;
    }
}

fn is_drain(ExprMethodCall { receiver, method, args, .. }: &ExprMethodCall) -> bool {
    let is_field = matches!(**receiver, Expr::Field(_));
    match args.first() {
        None if method == "pop" || method == "take" && is_field => true,
        Some(index) if method == "remove" => is_field && index.to_token_stream().to_string() == "0",
        _ => is_among(method, "drain split_off") || begins_with(method, "pop_"),
    }
}

fn is_success(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(call) if ["Ok", "Some"].iter().any(|name| mentions(call.func.to_token_stream(), name)))
}

fn is_text(expr: &Expr) -> bool {
    matches!(expr, Expr::Reference(_) | Expr::Lit(ExprLit { lit: Lit::Str(_), .. }))
}

fn is_comma(token: &TokenTree) -> bool {
    is_punct(token, ',')
}

fn is_plain(call: &Macro) -> bool {
    call.path.segments.last().is_some_and(|last| is_among(&last.ident, PLAIN_MACROS))
}

fn has_cfg(statement: &Stmt) -> bool {
    let mut tokens = statement.to_token_stream().into_iter();
    tokens.next().is_some_and(|first| is_punct(&first, '#'))
        && tokens.next().is_some_and(|attribute| mentions(attribute.into(), "cfg"))
}

fn begins_with(name: &Ident, beginnings: &str) -> bool {
    let name = name.to_string();
    beginnings.split(' ').any(|beginning| name.starts_with(beginning))
}

fn without_deref(expr: &Expr) -> &Expr {
    match expr {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => without_deref(&unary.expr),
        Expr::Group(group) => without_deref(&group.expr),
        _ => expr,
    }
}

/// `&mut place`, or a name that may be such a reference.
fn is_exclusive(expr: &Expr) -> bool {
    !matches!(expr, Expr::Reference(ExprReference { mutability: None, .. }))
}

/// `Vec::new()`, `vec![]` and the like.
fn is_empty(expr: &Expr) -> bool {
    match expr {
        Expr::Call(call) => {
            ["new", "default", "with_capacity"].iter().any(|name| mentions(call.func.to_token_stream(), name))
        }
        Expr::Macro(call) => call.mac.tokens.is_empty(),
        _ => false,
    }
}
