//! The option `transaction`, and what a body that commits by hand shares with it.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

use crate::options::Step;

use crate::build::Build;
use crate::operation::{Operation, Transaction};
use crate::options::{Nested, Options};
use crate::tokens::{is_punct, is_word, regroup};

pub(crate) fn apply(options: &mut Options, operation: &mut Operation, build: Build) -> Result<()> {
    let commits_by_hand = options.attempt.is_some() && operation.calls("committing")
        || calls_commit(operation.body.stream());
    let is_worker = options.is_worker == Some(true);
    let retries_for_inner_calls =
        options.has("transaction") || commits_by_hand && !is_worker && build != Build::WithoutStd;
    options.is_transaction =
        retries_for_inner_calls && !matches!(options.nested, Some(Nested::Inner));
    let Some(Step { name: last, .. }) = options.transaction.last() else {
        return match &options.attempt {
            Some(attempt) if operation.calls_on(attempt, "skip_commit") => Err(Error::new(
                attempt.span(),
                "`skip_commit()` is for the option `transaction`, and would do nothing here",
            )),
            _ => Ok(()),
        };
    };
    if operation.calls_on(last, "rollback") {
        let fix = format!(
            "`{last}` is rolled back if the body gives `Err`; to roll back and give `Ok`, add \
             `attempt = attempt`, and call `attempt.skip_commit()` in place of `{last}.rollback()`"
        );
        return Err(Error::new(last.span(), fix));
    }
    if operation.calls_on(last, "commit") {
        let fix = format!(
            "`{last}` is committed if the body gives `Ok`, and dropped if not; remove the body's \
             own call"
        );
        return Err(Error::new(last.span(), fix));
    }
    let begin = options
        .transaction
        .iter()
        .map(|Step { name, value }| quote!(let mut #name = #value;));
    let (begin, written_body) = (
        operation.as_in_body(&quote!(#(#begin)*)),
        operation.body.clone(),
    );
    operation.body = regroup(
        &written_body,
        TokenStream::from_iter([begin, written_body.stream()]),
    );
    operation.transaction = Some(Transaction { written_body });

    imply_count_and_base(options)
}

/// A transaction gets more and shorter waits, since conflicts pass quickly and come in runs.
pub(crate) fn imply_count_and_base(options: &mut Options) -> Result<()> {
    let Some((key, _)) = options.written("transaction") else {
        return Ok(());
    };
    let span = key.span();
    let has_count =
        options.has("max") || options.has("attempts") || options.is_worker == Some(true);
    let has_base = options.has("base") || options.own_backoff.is_some();
    for (key, value, is_set) in [("max", "10", has_count), ("base", "5ms", has_base)] {
        if !is_set && !options.has("policy") {
            options
                .literals
                .set(key, value)
                .map_err(|fix| Error::new(span, fix))?;
        }
    }
    Ok(())
}

/// Whether there is a `.commit()`, other than in a block that is retried by itself.
pub(crate) fn calls_commit(tokens: TokenStream) -> bool {
    let tokens = Vec::from_iter(tokens);
    tokens
        .iter()
        .enumerate()
        .any(|(at, token)| match (&tokens[..at], token) {
            ([.., name, bang], _) if is_word(name, "retrying") && is_punct(bang, '!') => false,
            ([.., dot, name], TokenTree::Group(arguments))
                if is_punct(dot, '.') && is_word(name, "commit") =>
            {
                arguments.stream().is_empty()
            }
            (_, TokenTree::Group(group)) => calls_commit(group.stream()),
            _ => false,
        })
}
