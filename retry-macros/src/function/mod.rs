//! The annotated function, taken apart just far enough to put a loop in it.

mod arguments;
mod body;
mod borrows;
mod one_try;
mod output;

pub(crate) use body::{Body, split_inner_attributes};
use borrows::Borrows;
use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Result, Signature, Token, Visibility};

use crate::operation::{Operation, Output};
use crate::tokens::{
    as_group, is_punct, is_word, keep_precedence, keep_precedence_throughout, stream, visible,
};

pub(crate) struct Function {
    pub(crate) attributes: TokenStream,
    pub(crate) has_docs: bool,
    /// The visibility and the signature, untouched.
    pub(crate) header: TokenStream,
    pub(crate) body: Body,
    pub(crate) operation: Operation,
}

impl Function {
    pub(crate) fn parse(item: TokenStream) -> Result<Self> {
        let (tokens, block) = split_off_block(item);
        let is_attribute = |pair: &&[TokenTree]| is_punct(&pair[0], '#');
        let attribute_tokens = 2 * tokens.chunks_exact(2).take_while(is_attribute).count();
        let (attributes, header) = tokens.split_at(attribute_tokens);
        let header = keep_precedence(header.to_vec());

        let not_a_function = "`#[retry]` goes on a function, a method or an `impl`; put it on each function that should be retried";
        let signature = signature
            .parse2(keep_precedence_throughout(header.clone()))
            .map_err(|_| Error::new(Span::call_site(), not_a_function))?;
        if let Some(keyword) = &signature.constness {
            return Err(Error::new(
                keyword.span,
                "a `const fn` cannot wait between attempts; remove `const`",
            ));
        }
        let Some(block) = block else {
            let fix = "this has no body to retry; put `#[retry]` on the implementations, or on a \
                       default body";
            return Err(Error::new(signature.ident.span(), fix));
        };
        let body = Body::locate(&block, signature.asyncness.is_some());
        let (output, written) = Output::of(&signature, body.is_returned_future)?;
        let passings = arguments::passings(&signature, &Borrows::new(&signature, written));
        let operation = Operation {
            body: body.attempt.clone(),
            is_async: body.is_async,
            output,
            bindings: arguments::bindings(&signature, &passings, &body),
            transaction: None,
            renamed_receiver: None,
            cursor: None,
            name: Some(signature.ident.unraw().to_string()),
        };
        Ok(Self {
            has_docs: attributes.iter().any(is_doc),
            attributes: stream(attributes),
            header,
            body,
            operation,
        })
    }
}

/// The tokens before the function's block, and the block.
pub(crate) fn split_off_block(item: TokenStream) -> (Vec<TokenTree>, Option<Group>) {
    let mut tokens: Vec<_> = item.into_iter().collect();
    let block = tokens
        .last()
        .and_then(|last| match &visible(last.clone().into())[..] {
            [only] => as_group(only, Delimiter::Brace).cloned(),
            _ => None,
        });
    tokens.truncate(tokens.len() - usize::from(block.is_some()));
    (tokens, block)
}

fn signature(input: ParseStream<'_>) -> Result<Signature> {
    input.call(Attribute::parse_outer)?;
    input.parse::<Visibility>()?;
    input.parse::<Option<Token![default]>>()?;
    let signature = input.parse()?;
    input.parse::<Option<Token![;]>>()?;
    Ok(signature)
}

fn is_doc(token: &TokenTree) -> bool {
    as_group(token, Delimiter::Bracket).is_some_and(|attribute| {
        matches!(&visible(attribute.stream())[..], [name, equals, ..] if is_word(name, "doc") && is_punct(equals, '='))
    })
}
