//! Finds the steps of a body, before and after each of which chaos may fail the attempt.
//!
//! A step ends wherever the body might have failed and goes on: at a `?`, an `ensure!` or a
//! `let … else`, and at the start of a branch whose sibling fails. Closures, async blocks and items
//! are passed over, since a failure there does not end the attempt.

use std::cell::Cell;

use proc_macro2::{Group, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprIf, ExprMatch, Item, Stmt};

use crate::tokens::{at, is_macro_among, keep_precedence_throughout, regroup};
use crate::used_up::syntax::is_success;

/// Where the body asks whether it is to fail.
#[derive(Clone, Copy)]
pub(crate) enum Question {
    BeforeStep,
    AfterStep,
    BeforeMarkedCommit,
    AfterMarkedCommit,
}

pub(crate) struct SteppedBody {
    pub(crate) body: Group,
    /// Whether each result of the body is written as a success or as a failure, so that nothing
    /// after its last step can fail.
    pub(crate) ends_plainly: bool,
}

/// `ask` writes the statement for a question. `None` if the body has no step, or does not parse,
/// which rustc reports.
pub(crate) fn add_questions(
    body: &Group,
    ask: &dyn Fn(Question, Span) -> TokenStream,
) -> Option<SteppedBody> {
    let written = regroup(body, keep_precedence_throughout(body.stream()));
    let mut block: Block = syn::parse2(written.into_token_stream()).ok()?;
    let has_step = Cell::new(false);
    let mut rewriter = Rewriter {
        ask: &|question, span| {
            has_step.set(true);
            ask(question, span)
        },
        is_result: true,
        failures: 0,
        ends_plainly: true,
    };
    rewriter.visit_block_mut(&mut block);
    let statements = block.stmts.iter().map(ToTokens::to_token_stream);
    has_step.get().then(|| SteppedBody {
        body: regroup(body, statements.collect()),
        ends_plainly: rewriter.ends_plainly,
    })
}

struct Rewriter<'a> {
    ask: &'a dyn Fn(Question, Span) -> TokenStream,
    /// Whether the value of what is visited next is the attempt's result.
    is_result: bool,
    /// How many results have been seen that are not written as a success.
    failures: usize,
    ends_plainly: bool,
}

impl Rewriter<'_> {
    /// Says whether the expression holds a result that may be a failure.
    fn rewrite(&mut self, expr: &mut Expr, is_result: bool) -> bool {
        let before = self.failures;
        self.is_result = is_result;
        self.visit_expr_mut(expr);
        self.failures > before
    }

    fn rewrite_block(&mut self, block: &mut Block, is_result: bool) -> bool {
        let before = self.failures;
        self.is_result = is_result;
        self.visit_block_mut(block);
        self.failures > before
    }

    fn after_step(&self, span: Span) -> Stmt {
        Stmt::Expr(Expr::Verbatim((self.ask)(Question::AfterStep, span)), None)
    }

    fn start_with_step(&self, branch: &mut Expr, span: Span) {
        let question = self.after_step(span);
        if let Expr::Block(plain) = branch {
            plain.block.stmts.insert(0, question);
        } else {
            *branch = Expr::Verbatim(quote_spanned!(at(span)=> { #question #branch }));
        }
    }

    fn rewrite_if(&mut self, choice: &mut ExprIf, is_result: bool) {
        let span = choice.if_token.span;
        self.rewrite(&mut choice.cond, false);
        let then_fails = self.rewrite_block(&mut choice.then_branch, is_result);
        let else_fails = match &mut choice.else_branch {
            Some((_, otherwise)) => self.rewrite(otherwise, is_result),
            None => false,
        };
        if let (Expr::Let(test), true) = (&mut *choice.cond, then_fails != else_fails) {
            self.ask_before(&mut test.expr, span);
        }
        if else_fails && !then_fails {
            choice.then_branch.stmts.insert(0, self.after_step(span));
        } else if then_fails && !else_fails {
            let (_, otherwise) = choice
                .else_branch
                .get_or_insert_with(|| (syn::Token![else](at(span)), syn::parse_quote!({})));
            self.start_with_step(otherwise, span);
        }
    }

    fn rewrite_match(&mut self, choice: &mut ExprMatch, is_result: bool) {
        self.rewrite(&mut choice.expr, false);
        let arms = choice.arms.iter_mut();
        let fails = Vec::from_iter(arms.map(|arm| self.rewrite(&mut arm.body, is_result)));
        if !fails.contains(&true) {
            return;
        }
        self.ask_before(&mut choice.expr, choice.match_token.span);
        for (arm, _) in choice.arms.iter_mut().zip(fails).filter(|(_, it)| !it) {
            self.start_with_step(&mut arm.body, choice.match_token.span);
        }
    }

    /// Lets a step fail before it has done anything. It becomes `({ QUESTION identity })(STEP)`,
    /// which keeps its temporaries as long.
    fn ask_before(&self, step: &mut Expr, span: Span) {
        if begins_work(step) {
            let question = (self.ask)(Question::BeforeStep, span);
            let identity = quote_spanned!(at(span)=> ({ #question ::core::convert::identity }));
            *step = Expr::Verbatim(quote_spanned!(at(span)=> #identity(#step)));
        }
    }

    /// `(match VALUE { __value => { QUESTION __value } })`, which keeps its temporaries as long.
    fn followed_by(&self, value: &dyn ToTokens, question: Question, span: Span) -> TokenStream {
        let (question, name) = (
            (self.ask)(question, span),
            syn::Ident::new("__value", Span::mixed_site()),
        );
        quote_spanned!(at(span)=> (match #value { #name => { #question #name } }))
    }

    fn note_result(&mut self, result: &Expr) {
        if !is_success(result) {
            self.failures += 1;
            self.ends_plainly &= is_written_failure(result);
        }
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_block_mut(&mut self, block: &mut Block) {
        let is_result = std::mem::take(&mut self.is_result);
        let mut written = std::mem::take(&mut block.stmts).into_iter().peekable();
        while let Some(mut statement) = written.next() {
            let before = self.failures;
            let is_step = match &mut statement {
                Stmt::Expr(value, None) => {
                    self.rewrite(value, is_result && written.peek().is_none());
                    false
                }
                Stmt::Macro(call) => {
                    self.failures += usize::from(is_macro_among(&call.mac, &["bail"]));
                    call.semi_token.is_some() && is_macro_among(&call.mac, &["ensure"])
                }
                Stmt::Local(local) => {
                    self.visit_local_mut(local);
                    let has_else = local.init.as_ref().is_some_and(|it| it.diverge.is_some());
                    let is_step = has_else && self.failures > before;
                    if let Some(init) = local.init.as_mut().filter(|_| is_step) {
                        self.ask_before(&mut init.expr, local.let_token.span);
                    }
                    is_step
                }
                other => {
                    self.visit_stmt_mut(other);
                    false
                }
            };
            let question = is_step.then(|| self.after_step(statement.span()));
            block.stmts.push(statement);
            block.stmts.extend(question);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let is_result = std::mem::take(&mut self.is_result);
        match expr {
            Expr::Block(plain) if plain.label.is_none() => {
                self.rewrite_block(&mut plain.block, is_result);
                return;
            }
            Expr::Group(group) => {
                self.rewrite(&mut group.expr, is_result);
                return;
            }
            Expr::If(choice) => return self.rewrite_if(choice, is_result),
            Expr::Match(choice) => return self.rewrite_match(choice, is_result),
            Expr::Return(early) => {
                if let Some(result) = &mut early.expr {
                    self.rewrite(result, true);
                }
                return;
            }
            Expr::Macro(call) if is_macro_among(&call.mac, &["bail"]) => self.failures += 1,
            _ if is_result => self.note_result(expr),
            _ => {}
        }
        match expr {
            Expr::Async(_) | Expr::Closure(_) | Expr::Const(_) => {}
            // Nothing follows `Err(…)?`.
            Expr::Try(tried) if is_written_failure(&tried.expr) => self.failures += 1,
            Expr::Try(tried) => {
                self.rewrite(&mut tried.expr, false);
                let span = tried.question_token.span;
                self.ask_before(&mut tried.expr, span);
                // The `?` stays outermost, so the types and the lints are those of the original.
                let asked = self.followed_by(&tried.expr, Question::AfterStep, span);
                *tried.expr = Expr::Verbatim(asked);
            }
            Expr::Macro(call) if is_macro_among(&call.mac, &["commit"]) => {
                let span = call.mac.bang_token.span;
                let refused = (self.ask)(Question::BeforeStep, span);
                let lost = (self.ask)(Question::BeforeMarkedCommit, span);
                let step = quote_spanned!(at(span)=> { #refused #lost #call });
                *expr = Expr::Verbatim(self.followed_by(&step, Question::AfterMarkedCommit, span));
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        if is_result && !is_success(expr) && !is_written_failure(expr) && begins_work(expr) {
            let span = expr.span();
            let question = (self.ask)(Question::BeforeStep, span);
            // The braces have the user's span, since their edition decides when temporaries drop.
            *expr = Expr::Verbatim(quote_spanned!(span=> { #question #expr }));
        }
    }
}

/// Whether this step starts with a call of its own. `result.map_err(…)` only passes on what an
/// earlier line has done, and `open()?.read()` starts with another step.
fn begins_work(step: &Expr) -> bool {
    const ADAPTERS: [&str; 9] = [
        "context",
        "inspect_err",
        "into",
        "map",
        "map_err",
        "ok",
        "ok_or",
        "ok_or_else",
        "with_context",
    ];
    match step {
        Expr::MethodCall(call) if ADAPTERS.iter().any(|name| call.method == name) => {
            begins_work(&call.receiver)
        }
        Expr::Await(_) | Expr::MethodCall(_) => !continues_a_step(step),
        Expr::Call(_) => true,
        Expr::Macro(call) => is_macro_among(&call.mac, &["write", "writeln"]),
        _ => false,
    }
}

fn continues_a_step(chain: &Expr) -> bool {
    match chain {
        Expr::Await(awaited) => continues_a_step(&awaited.base),
        Expr::MethodCall(call) => continues_a_step(&call.receiver),
        other => matches!(other, Expr::Try(_)),
    }
}

/// `Err(…)` or `None`.
fn is_written_failure(expr: &Expr) -> bool {
    let is_named = |expr: &Expr, name: &str| match expr {
        Expr::Path(path) => path.path.segments.last().is_some_and(|it| it.ident == name),
        _ => false,
    };
    match expr {
        Expr::Call(call) => is_named(&call.func, "Err"),
        other => is_named(other, "None"),
    }
}
