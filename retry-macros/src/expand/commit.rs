//! Writes what `commit!` stands for, and the end of a transaction's commit.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};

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
        let __commit = #begin;
        let __result = #run;
        #end
        __result
    })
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
