//! Finds the block that makes one attempt.
//!
//! That is the function's own block, unless it ends in an async block or another attribute has
//! wrapped it first. A wrapper moves the arguments and should run once per call, so the loop has to
//! go inside it.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Expr;

use super::one_try;
use crate::tokens::{
    anywhere, as_group, is_punct, is_word, keep_precedence, regroup, stream, visible,
};
use crate::trap::Trap;

pub(crate) struct Body {
    pub(crate) inner_attributes: TokenStream,
    /// The function's block.
    pub(crate) outermost: Group,
    /// At each level down from there, the index of the group to enter.
    path: Vec<usize>,
    pub(super) attempt: Group,
    pub(super) is_async: bool,
    /// The function is not `async`, but ends in an async block.
    pub(super) is_returned_future: bool,
    /// The statements before that block.
    pub(super) prelude: TokenStream,
    /// The statements in which `#[async_trait]` declares the arguments again.
    pub(super) redeclarations: TokenStream,
    pub(crate) traps: Vec<Trap>,
}

impl Body {
    pub(super) fn locate(block: &Group, is_async: bool) -> Self {
        let (inner_attributes, outermost) = split_inner_attributes(block);
        let mut body = Self {
            inner_attributes,
            attempt: outermost.clone(),
            outermost,
            path: Vec::new(),
            is_async,
            is_returned_future: false,
            prelude: TokenStream::new(),
            redeclarations: TokenStream::new(),
            traps: Vec::new(),
        };
        while let Some(steps) = body.steps_inward() {
            for index in steps {
                if let Some(TokenTree::Group(group)) =
                    children(&body.attempt).into_iter().nth(index)
                {
                    body.attempt = group;
                    body.path.push(index);
                }
            }
        }
        body
    }

    fn steps_inward(&mut self) -> Option<Vec<usize>> {
        let tokens = children(&self.attempt);
        if !self.is_async {
            if let Some(index) = inside_tokio_main(&tokens) {
                self.is_async = true;
                return Some(vec![index]);
            }
            if let Some((start, steps, after)) = inside_final_async_block(&tokens) {
                (self.is_async, self.is_returned_future) = (true, true);
                self.prelude = stream(&tokens[..start]);
                self.traps.extend(one_try::early_returns(&self.prelude));
                self.traps.extend(one_try::after_the_block(&after));
                return Some(steps);
            }
        }
        if let Some((declared, index)) = self
            .is_returned_future
            .then(|| inside_async_trait(&tokens))
            .flatten()
        {
            self.redeclarations = stream(&tokens[..declared]);
            return Some(vec![index]);
        }
        inside_instrument(&tokens)
    }

    /// The contents of the function's block, with `contents` in place of the attempt's.
    pub(crate) fn with_attempt_replaced(&self, contents: TokenStream) -> TokenStream {
        replace(&self.outermost, &self.path, contents)
    }
}

fn replace(group: &Group, path: &[usize], contents: TokenStream) -> TokenStream {
    let Some((index, deeper)) = path.split_first() else {
        return contents;
    };
    let mut tokens = children(group);
    if let Some(TokenTree::Group(inner)) = tokens.get_mut(*index) {
        *inner = regroup(inner, replace(inner, deeper, contents));
    }
    keep_precedence(tokens)
}

/// It looks into the fragments of `macro_rules!` that may hold the attempt: blocks, and calls such
/// as `Box::pin(…)`.
fn children(group: &Group) -> Vec<TokenTree> {
    let mut all = Vec::new();
    for token in group.stream() {
        match as_group(&token, Delimiter::None) {
            Some(fragment) if may_hold_attempt(fragment) => all.extend(children(fragment)),
            _ => all.push(token),
        }
    }
    all
}

fn may_hold_attempt(fragment: &Group) -> bool {
    matches!(&visible(fragment.stream())[..], [only] if is_block(only))
        || matches!(
            syn::parse2(fragment.stream()),
            Ok(Expr::Async(_) | Expr::Call(_) | Expr::MethodCall(_) | Expr::Group(_))
        )
}

fn is_block(token: &TokenTree) -> bool {
    as_group(token, Delimiter::Brace).is_some()
}

/// The index of the block, if `async { … }` or `async move { … }` starts at `start`.
fn async_block_at(tokens: &[TokenTree], start: usize) -> Option<usize> {
    let block = start + 1 + usize::from(is_word(tokens.get(start + 1)?, "move"));
    (is_word(&tokens[start], "async") && is_block(tokens.get(block)?)).then_some(block)
}

/// `…; async move { HERE }`, also with `.boxed()` or in `Box::pin(…)`. Gives the start of that
/// expression too, and whatever follows the block inside the parentheses.
fn inside_final_async_block(
    mut tokens: &[TokenTree],
) -> Option<(usize, Vec<usize>, Vec<TokenTree>)> {
    if let [rest @ .., dot, method, _] = tokens {
        if is_punct(dot, '.') && (is_word(method, "boxed") || is_word(method, "boxed_local")) {
            tokens = rest;
        }
    }
    let (last, before) = tokens.split_last()?;
    // A fragment such as `$item` may end a statement too.
    let ends_statement = |token: &TokenTree| {
        visible(token.clone().into())
            .last()
            .is_some_and(|t| is_punct(t, ';') || is_block(t))
    };
    let start = before
        .iter()
        .rposition(ends_statement)
        .map_or(0, |end| end + 1);
    if async_block_at(tokens, start) == Some(before.len()) {
        return Some((start, vec![before.len()], Vec::new()));
    }
    let argument = children(
        as_group(last, Delimiter::Parenthesis)
            .filter(|_| before.last().is_some_and(|t| is_word(t, "pin")))?,
    );
    let block = async_block_at(&argument, 0)?;
    Some((
        start,
        vec![before.len(), block],
        argument[block + 1..].to_vec(),
    ))
}

/// `#[tokio::test]` and `#[tokio::main]` write `let body = async { HERE }; … { … block_on(body);
/// }`. Their message tells that from a function which is written so by hand, and is retried whole.
fn inside_tokio_main(tokens: &[TokenTree]) -> Option<usize> {
    let [first, name, _, .., last] = tokens else {
        return None;
    };
    let is_tokios = |rest: &[TokenTree]| rest[0].to_string() == "\"Failed building the Runtime\"";
    (is_word(first, "let") && is_word(name, "body") && anywhere(last.to_token_stream(), &is_tokios))
        .then(|| async_block_at(tokens, 3))?
}

/// `#[async_trait]` writes `let __self = self; let x = x; let __ret: T = { HERE }; __ret`. Gives
/// where the last `let` starts too.
fn inside_async_trait(tokens: &[TokenTree]) -> Option<(usize, usize)> {
    let declared = tokens
        .windows(2)
        .position(|pair| is_word(&pair[0], "let") && is_word(&pair[1], "__ret"))?;
    Some((
        declared,
        tokens
            .iter()
            .rposition(is_block)
            .filter(|block| *block > declared)?,
    ))
}

/// `#[instrument]` opens a span, and with `err` or `ret` moves the body into a closure or a second
/// async block.
fn inside_instrument(tokens: &[TokenTree]) -> Option<Vec<usize>> {
    let opens_span = |tokens: &[TokenTree]| {
        tokens
            .iter()
            .any(|token| is_word(token, "__tracing_attr_span"))
    };
    let last_block = tokens
        .last()
        .and_then(|last| as_group(last, Delimiter::Brace));
    if !opens_span(tokens) && !last_block.is_some_and(|block| opens_span(&children(block))) {
        return None;
    }
    after_fake_return(tokens).or_else(|| {
        let future = tokens
            .iter()
            .position(|token| is_word(token, "__tracing_instrument_future"))?;
        let outer = async_block_at(tokens, future + 2)?;
        let inner = children(as_group(&tokens[outer], Delimiter::Brace)?);
        let records_result = inner
            .iter()
            .any(|token| crate::tokens::mentions(token.clone().into(), "event"));
        Some(
            match async_block_at(&inner, 1).or(async_block_at(&inner, 3)) {
                Some(inner) if records_result => vec![outer, inner],
                _ => vec![outer],
            },
        )
    })
}

/// `{ if false { let __tracing_attr_fake_return … } { HERE } }`, at any depth.
fn after_fake_return(tokens: &[TokenTree]) -> Option<Vec<usize>> {
    let is_fake_return = |token: &TokenTree| {
        as_group(token, Delimiter::Brace).is_some_and(|block| {
            children(block)
                .iter()
                .any(|t| is_word(t, "__tracing_attr_fake_return"))
        })
    };
    if let [.., fake_return, _] = tokens {
        if is_fake_return(fake_return) {
            return Some(vec![tokens.len() - 1]);
        }
    }
    tokens.iter().enumerate().find_map(|(index, token)| {
        let TokenTree::Group(group) = token else {
            return None;
        };
        let mut steps = after_fake_return(&children(group))?;
        steps.insert(0, index);
        Some(steps)
    })
}

/// `{ #![allow(x)] work() }` becomes `#![allow(x)]` and `{ work() }`.
pub(crate) fn split_inner_attributes(block: &Group) -> (TokenStream, Group) {
    let tokens: Vec<_> = block.stream().into_iter().collect();
    let is_inner = |triple: &&[TokenTree]| is_punct(&triple[0], '#') && is_punct(&triple[1], '!');
    match 3 * tokens.chunks_exact(3).take_while(is_inner).count() {
        0 => (TokenStream::new(), block.clone()),
        count => (
            stream(&tokens[..count]),
            regroup(block, keep_precedence(tokens[count..].to_vec())),
        ),
    }
}
