//! Puts the loop into the annotated function.

use proc_macro2::TokenStream;

use super::{Expansion, code};
use crate::build::Build;
use crate::doc_sentence;
use crate::function::Function;
use crate::options::Options;
use crate::tokens::regroup;
use crate::used_up::Undeclared;

pub(crate) fn function(
    options: &Options,
    function: &Function,
    undeclared: &Undeclared,
    build: Build,
) -> TokenStream {
    let Function {
        attributes,
        header,
        body,
        operation,
        ..
    } = function;
    let expansion = Expansion::new(options, operation, undeclared, build);
    let docs = (function.has_docs && options.has_literal_policy() && options.own_backoff.is_none())
        .then(|| {
            let sentence = format!(
                " {}",
                doc_sentence::describe(
                    &options.literals,
                    options.is_long_lived(),
                    options.has("until")
                )
            );
            code!(#[doc = ""] #[doc = #sentence])
        });
    let (inner_attributes, traps) = (
        &body.inner_attributes,
        body.traps.iter().chain(&undeclared.traps),
    );
    let (values, probes, call) = (
        expansion.values(),
        expansion.take_probes(),
        expansion.call(),
    );
    let contents = body.with_attempt_replaced(code!(#probes #call));
    let block = regroup(
        &body.outermost,
        code!(#inner_attributes #(#traps)* #values #contents),
    );
    code!(#attributes #docs #header #block)
}
