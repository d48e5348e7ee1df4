//! Marks where a body goes on after its commit, or after the request that had its idempotency key.
//!
//! A conflict or a refusal says that one step had no effect. Coming from a later step, it must not vouch for the earlier.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::quote_spanned;

use crate::operation::Operation;
use crate::options::Options;
use crate::tokens::{anywhere, as_group, is_punct, is_word, mentions, regroup, stream};

pub(crate) fn mark(options: &Options, operation: &mut Operation) {
    let has_effect = operation.calls("committing") || operation.calls("idempotency_key");
    if let Some(attempt) = options.attempt.as_ref().filter(|_| has_effect && options.transaction.is_empty()) {
        operation.body = marked(&operation.body, attempt);
    }
}

fn marked(block: &Group, attempt: &Ident) -> Group {
    let within =
        |token: TokenTree| as_group(&token, Delimiter::Brace).map_or(token.clone(), |it| marked(it, attempt).into());
    let tokens = Vec::from_iter(block.stream().into_iter().map(within));
    let statements = Vec::from_iter(tokens.split_inclusive(|token| is_punct(token, ';')));
    let goes_on = |has_committed: bool| quote_spanned!(Span::mixed_site()=> #attempt.__goes_on(#has_committed););
    let calls = |statement: &[TokenTree], method| matches!(statement, [name, _, word, ..] if is_word(name, &attempt.to_string()) && is_word(word, method));

    // `carriers` are the locals that hold the key, or the reply to the step.
    let (mut output, mut carriers) = (TokenStream::new(), Vec::<String>::new());
    let (mut has_begun, mut is_step_due, mut is_step_taken) = (false, false, false);
    for (at, &statement) in statements.iter().enumerate() {
        let has_key = anywhere(stream(statement), &|rest| calls(rest, "idempotency_key"));
        let is_part = has_key || carriers.iter().any(|name| mentions(stream(statement), name));
        if is_step_taken && !is_part && may_fail(statement) && !statements[at..].iter().any(|it| commits(it)) {
            output.extend(goes_on(false));
            is_step_taken = false;
        }
        output.extend(stream(statement));
        if is_part || is_step_due {
            carriers.extend(bound_by(statement));
            is_step_taken |= may_fail(statement);
            is_step_due &= !may_fail(statement);
        }
        is_step_due |= calls(statement, "committing");
        has_begun |= is_step_due || has_key;
        let is_checked = matches!(statement, [first, .., ask, end] if is_punct(ask, '?') && is_punct(end, ';') && !is_word(first, "return"));
        if has_begun && is_checked && commits(statement) {
            output.extend(goes_on(true));
            is_step_taken = false;
        }
    }
    regroup(block, output)
}

fn commits(statement: &[TokenTree]) -> bool {
    let is_commit =
        |token: &TokenTree| is_word(token, "commit") || token.to_string().eq_ignore_ascii_case("\"COMMIT\"");
    anywhere(stream(statement), &|rest| {
        rest.first().is_some_and(|it| !matches!(it, TokenTree::Group(_)) && is_commit(it))
    })
}

/// It has a `?` or an `await`, or is the block's value and no plain success.
fn may_fail(statement: &[TokenTree]) -> bool {
    let is_value =
        matches!(statement, [first, .., TokenTree::Group(_)] if !is_word(first, "Ok") && !is_word(first, "Some"));
    is_value
        || anywhere(stream(statement), &|rest| rest.first().is_some_and(|it| is_punct(it, '?') || is_word(it, "await")))
}

fn bound_by(statement: &[TokenTree]) -> Option<String> {
    match statement {
        [first, second, name, ..] if is_word(first, "let") && is_word(second, "mut") => Some(name.to_string()),
        [first, name, ..] if is_word(first, "let") => Some(name.to_string()),
        _ => None,
    }
}
