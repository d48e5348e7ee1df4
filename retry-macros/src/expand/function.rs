//! Puts the loop into the annotated function.

use proc_macro2::TokenStream;

use super::{Expansion, code};
use crate::Build;
use crate::doc_sentence;
use crate::function::Function;
use crate::options::Options;
use crate::tokens::regroup;
use crate::warning::Warning;

pub(crate) fn function(options: &Options, function: &Function, warnings: &[Warning], build: Build) -> TokenStream {
    let Function { attributes, header, body, operation, .. } = function;
    let expansion = Expansion::new(options, operation, build);
    let docs = (function.has_docs && options.has_literal_policy() && options.own_backoff.is_none()).then(|| {
        let sentence = format!(" {}", doc_sentence::describe(&options.literals));
        code!(#[doc = ""] #[doc = #sentence])
    });
    let (inner_attributes, warnings) = (&body.inner_attributes, body.warnings.iter().chain(warnings));
    let (values, contents) = (expansion.values(), body.with_attempt_replaced(expansion.call()));
    let block = regroup(&body.outermost, code!(#inner_attributes #(#warnings)* #values #contents));
    code!(#attributes #docs #header #block)
}
