//! The option `transaction`, and what a body that calls `committing()` shares with it.

use proc_macro2::{Group, Ident, TokenStream};
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Result, Token};

use crate::operation::Operation;
use crate::options::{Nested, Options};
use crate::tokens::{anywhere, is_punct, is_word, regroup};

/// `name = value`
pub(crate) struct Step {
    pub(crate) name: Ident,
    pub(crate) value: Expr,
}

impl Parse for Step {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        input.parse::<Option<Token![mut]>>()?;
        let (name, _, value) = (input.parse()?, input.parse::<Token![=]>()?, input.parse()?);
        Ok(Self { name, value })
    }
}

/// The operation's `body` is these two together, so that its arguments are checked in both.
pub(crate) struct Transaction {
    pub(crate) begin: TokenStream,
    pub(crate) written_body: Group,
}

pub(crate) fn apply(options: &mut Options, operation: &mut Operation) -> Result<()> {
    let commits = options.attempt.is_some() && operation.calls("committing");
    let is_worker = options.is_worker == Some(true);
    let retries_for_inner_calls = options.has("transaction") || commits && !is_worker;
    options.is_transaction = retries_for_inner_calls && !matches!(options.nested, Some(Nested::Inner));
    let Some(Step { name: last, .. }) = options.transaction.last() else { return Ok(()) };
    let ends_it = anywhere(operation.body.stream(), &|rest| {
        matches!(rest, [name, dot, method, ..] if is_word(name, &last.to_string()) && is_punct(dot, '.')
            && (is_word(method, "commit") || is_word(method, "rollback")))
    });
    if ends_it {
        let fix =
            format!("`{last}` is committed if the body gives `Ok`, and dropped if not; remove the body's own call");
        return Err(Error::new(last.span(), fix));
    }
    let begin =
        options.transaction.iter().map(|Step { name, value }| quote!(let mut #name = #value; let _ = &mut #name;));
    let (begin, written_body) = (operation.as_in_body(&quote!(#(#begin)*)), operation.body.clone());
    operation.body = regroup(&written_body, TokenStream::from_iter([begin.clone(), written_body.stream()]));
    operation.transaction = Some(Transaction { begin, written_body });

    // Conflicts pass quickly, and come in runs.
    for (key, value, others) in [("max", "10", "attempts"), ("base", "5ms", "")] {
        let is_implied_otherwise = if key == "base" { options.own_backoff.is_some() } else { is_worker };
        if ![key, others, "policy"].iter().any(|key| options.has(key)) && !is_implied_otherwise {
            options.literals.set(key, value).map_err(|fix| Error::new(last.span(), fix))?;
        }
    }
    Ok(())
}
