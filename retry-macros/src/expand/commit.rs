//! Writes what `commit!` stands for, and the end of a transaction's commit.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};

use syn::Expr;
use syn::visit_mut::{self, VisitMut};

use super::code;
use crate::commit::CommitStep;
use crate::tokens::ends;

/// `{ let __commit = begin_commit(); let __result = commit_step(|| STEP); END __commit BY __result;
/// __result }`
pub(crate) fn commit(
    CommitStep {
        runtime,
        step,
        is_async,
        is_of_transaction,
        mistake,
    }: &CommitStep,
) -> TokenStream {
    if let Some(mistake) = mistake {
        return mistake.to_compile_error();
    }
    let (private, span) = (code!(#runtime::private), ends(step).1);
    let mut step = step.clone();
    let mut sends = Sends {
        private: &private,
        is_found: false,
    };
    sends.visit_expr_mut(&mut step);
    let mutability = sends.is_found.then(|| code!(mut));
    let run = match is_async {
        true => quote_spanned!(span=> #private::async_commit_step(async { #step }).await),
        false => quote_spanned!(span=> #private::commit_step(|| #step)),
    };
    let end = end_commit(&private, &quote_spanned!(span=> &__result));
    let begin = code!(#private::begin_commit());
    let begin = if *is_of_transaction {
        code!(#private::of_transaction(#begin))
    } else {
        begin
    };
    code!({
        let #mutability __commit = #begin;
        let __result = #run;
        #end
        __result
    })
}

/// Shows the receiver of a `.send()` to the commit, which can then tell a redirect.
struct Sends<'a> {
    private: &'a TokenStream,
    is_found: bool,
}

impl VisitMut for Sends<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let private = self.private;
        let call = match expr {
            Expr::MethodCall(call) if call.method == "send" && call.args.is_empty() => call,
            Expr::Async(_) | Expr::Closure(_) | Expr::Const(_) => return,
            _ => return visit_mut::visit_expr_mut(self, expr),
        };
        let receiver = &call.receiver;
        match **receiver {
            // A variable may only be borrowed by its `send`, so it is not moved.
            Expr::Path(_) => {
                let note = code!(#private::note_request(&mut __commit, &#receiver, 0););
                *expr = Expr::Verbatim(code!(({ #note #call })));
            }
            Expr::Call(_) | Expr::MethodCall(_) => {
                *call.receiver = Expr::Verbatim(code!((match #receiver {
                    __request => {
                        #private::note_request(&mut __commit, &__request, 0);
                        __request
                    }
                })));
            }
            _ => return,
        }
        self.is_found = true;
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// Ends `__commit` by a borrowed result.
pub(super) fn end_commit(private: &dyn ToTokens, result: &TokenStream) -> TokenStream {
    code! {
        match #private::step_result(#result) {
            #private::Ok(__value) => #private::commit_answered(__commit, __value, (0, 0, 0, 0)),
            #private::Err(__error) => #private::commit_failed(__commit, __error, (0, 0, 0, 0, 0)),
        }
    }
}
