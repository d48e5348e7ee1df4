//! The input of `commit!`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Macro, Result, Token};

use crate::options::expression;
use crate::side_by_side::is_combinator;
use crate::tokens::{expressions, is_macro_among};
use crate::transaction::calls_commit;
use crate::walk::{Inside, Node, walk};

/// Macros that await, though their tokens need not show it.
const AWAITING_MACROS: &[&str] = &["select", "select_biased"];
/// Macros that return from the function.
const RETURNING_MACROS: &[&str] = &["bail", "ensure"];

pub(crate) struct CommitStep {
    /// The `$crate` of the runtime.
    pub(crate) runtime: TokenTree,
    pub(crate) step: Expr,
    pub(crate) is_async: bool,
    /// Whether it calls `.commit()`, and so ends a transaction.
    pub(crate) is_of_transaction: bool,
    /// Why the step cannot be wrapped as it is.
    pub(crate) mistake: Option<Error>,
}

impl Parse for CommitStep {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let runtime = input.parse()?;
        let fix = "`commit!` takes one step that gives a `Result`, as in \
                   `commit!(request.send().await)?`";
        if input.is_empty() {
            return Err(Error::new(Span::call_site(), fix));
        }
        let step = expression(input)?;
        input.parse::<Option<Token![,]>>()?;
        if !input.is_empty() {
            return Err(Error::new_spanned(input.parse::<TokenStream>()?, fix));
        }
        let mut flow = Flow::default();
        flow.follow(Node::Expr(&step));
        let is_of_transaction = calls_commit(step.to_token_stream());
        Ok(Self {
            runtime,
            step,
            is_of_transaction,
            is_async: flow.awaits,
            mistake: flow.exit,
        })
    }
}

/// Whether the step awaits, and the first sign that it is more than one step.
#[derive(Default)]
struct Flow {
    awaits: bool,
    exit: Option<Error>,
}

const SEVERAL: &str = "the refusal of one of these steps would pass for that of all; put a \
                       `commit!` inside each of them";
const RETURNS: &str =
    "this would leave `commit!` before the commit has ended; move it before or after the step";

impl Flow {
    fn follow(&mut self, root: Node<'_>) {
        walk(root, &mut |node| {
            match node {
                Node::Expr(Expr::Closure(_)) | Node::Item(_) => return Inside::Skip,
                Node::Expr(Expr::Async(block)) => {
                    // Its awaits are its own, but its errors still become the step's.
                    let awaits = self.awaits;
                    self.follow(Node::Block(&block.block));
                    self.awaits = awaits;
                    return Inside::Skip;
                }
                Node::Expr(expr) => self.note_expr(expr),
                Node::Macro(call) => self.note_macro(call),
                Node::Name(name) if is_combinator(&name.to_string()) => {
                    self.note_exit(name.span(), SEVERAL);
                }
                _ => {}
            }
            Inside::Enter
        });
    }

    fn note_exit(&mut self, span: Span, fix: &str) {
        self.exit.get_or_insert_with(|| Error::new(span, fix));
    }

    fn note_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Await(_) => self.awaits = true,
            Expr::Return(exit) => self.note_exit(exit.return_token.span, RETURNS),
            Expr::Try(tried) => self.note_exit(
                tried.question_token.span,
                "`commit!` wraps one step, and has to see its error; end it before this `?`, as \
                 in `commit!(request.send().await)?`, and prepare what the step needs in a `let` \
                 above",
            ),
            _ => {}
        }
    }

    fn note_macro(&mut self, call: &Macro) {
        self.awaits |= is_macro_among(call, AWAITING_MACROS);
        if is_macro_among(call, &["join", "try_join"]) {
            self.note_exit(call.bang_token.span, SEVERAL);
        }
        if is_macro_among(call, RETURNING_MACROS) {
            self.note_exit(call.bang_token.span, RETURNS);
        }
        for expr in expressions(call.tokens.clone()) {
            self.follow(Node::Expr(&expr));
        }
    }
}
