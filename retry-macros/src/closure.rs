//! The input of `retrying!`: options, then a closure, which is taken apart just far enough to put a
//! loop around it.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Result, ReturnType, Token, Type};

use crate::cursor::{Cursor, NEEDS_OPENER};
use crate::operation::{Binding, Operation, Output, Passing};
use crate::options::Options;
use crate::tokens::{as_group, ends, is_punct, is_word, keep_precedence, stream, visible};

const NEEDS_CLOSURE: &str = "`retrying!` ends in a closure, as in `retrying!(max = 3, || \
                             call())`, or `async || call().await`";

pub(crate) struct Closure {
    pub(crate) options: Options,
    pub(crate) operation: Operation,
    pub(crate) is_move: bool,
}

pub(crate) fn is_at_closure(input: ParseStream<'_>) -> bool {
    let is_option = input.peek2(Token![=]) && !input.peek2(Token![==]);
    let is_list = || {
        input.fork().parse::<Ident>().is_ok_and(|key| {
            ["clone", "keep", "restore", "transaction"]
                .iter()
                .any(|it| key == it)
        })
    };
    !is_option && !is_list() || input.peek(Token![|])
}

impl Parse for Closure {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Options::default();
        options.parse_until(input, is_at_closure)?;
        Self::after(options, None, input)
    }
}

impl Closure {
    /// Reads the closure that follows the options.
    pub(crate) fn after(
        options: Options,
        cursor: Option<Cursor>,
        input: ParseStream<'_>,
    ) -> Result<Self> {
        let (start, mut rest) = (
            input.span(),
            input
                .parse::<TokenStream>()?
                .into_iter()
                .collect::<Vec<_>>(),
        );
        rest.truncate(
            rest.len() - usize::from(rest.last().is_some_and(|last| is_punct(last, ','))),
        );
        // A `$closure:expr` fragment is one invisible group.
        let rest = if rest.len() == 1 {
            visible(stream(&rest))
        } else {
            rest
        };
        (|input: ParseStream<'_>| Self::take_apart(options, cursor, start, input))
            .parse2(stream(&rest))
    }

    fn take_apart(
        mut options: Options,
        mut cursor: Option<Cursor>,
        start: Span,
        input: ParseStream<'_>,
    ) -> Result<Self> {
        let needs_closure = Error::new(
            start,
            if cursor.is_some() {
                NEEDS_OPENER
            } else {
                NEEDS_CLOSURE
            },
        );
        let is_declared_async = input.parse::<Option<Token![async]>>()?.is_some();
        let is_declared_move = input.parse::<Option<Token![move]>>()?.is_some();
        input
            .parse::<Token![|]>()
            .map_err(|_| needs_closure.clone())?;
        if let Some(cursor) = &mut cursor {
            cursor.parse_parameter(input)?;
        } else if let Some(name) = parameter(input)? {
            if options.has("attempt") {
                return Err(Error::new(
                    name.span(),
                    "this binds the attempt, and so does `attempt = …`; keep one",
                ));
            }
            options.bind_attempt(name);
        }
        let written = match input.parse()? {
            ReturnType::Type(_, written) => *written,
            ReturnType::Default => Type::Verbatim(Token![_](start).into_token_stream()),
        };
        if input.is_empty() {
            return Err(needs_closure);
        }
        let body = block(input.parse()?);
        let future = (!is_declared_async).then(|| awaited(&body)).flatten();
        let operation = Operation {
            is_async: is_declared_async || future.is_some(),
            output: Output::of_closure(written)?,
            bindings: listed_names(&options),
            name: None,
            transaction: None,
            renamed_receiver: None,
            cursor,
            body: future.as_ref().map_or(body, |(body, _)| body.clone()),
        };
        Ok(Self {
            options,
            operation,
            is_move: is_declared_move || future.is_some_and(|(_, is_move)| is_move),
        })
    }
}

/// Reads up to and including the closing `|`.
fn parameter(input: ParseStream<'_>) -> Result<Option<Ident>> {
    let name = input
        .parse::<Option<Token![_]>>()?
        .map_or_else(|| input.parse().ok(), |_| None);
    if input.parse::<Option<Token![:]>>()?.is_some() {
        input.parse::<Type>()?;
    }
    let fix = "the closure takes no parameter, or one name for the attempt, as in `|attempt|`";
    input
        .parse::<Token![|]>()
        .map(|_| name)
        .map_err(|error| Error::new(error.span(), fix))
}

fn block(body: TokenStream) -> Group {
    match &visible(body.clone())[..] {
        [TokenTree::Group(block)] if block.delimiter() == Delimiter::Brace => block.clone(),
        [first, ..] => braced(first.span(), keep_precedence(body.into_iter().collect())),
        [] => braced(Span::call_site(), body),
    }
}

fn braced(span: Span, statements: TokenStream) -> Group {
    let mut block = Group::new(Delimiter::Brace, statements);
    block.set_span(span);
    block
}

/// For a body that ends in an async block: one that gives its result, and whether it owns what it
/// uses.
///
/// `{ async move { BODY } }` becomes `{ BODY }`, and `{ STATEMENTS; async move { BODY } }` is
/// awaited whole.
fn awaited(body: &Group) -> Option<(Group, bool)> {
    let tokens = visible(body.stream());
    let (inner, before) = tokens.split_last()?;
    let inner = as_group(inner, Delimiter::Brace)?;
    let is_move = before.last().is_some_and(|word| is_word(word, "move"));
    match before[..before.len() - usize::from(is_move)].split_last()? {
        (word, _) if !is_word(word, "async") => None,
        (_, []) => Some((inner.clone(), is_move)),
        _ => {
            let awaited = quote_spanned!(ends(body).0=> let __future = #body; __future.await);
            Some((braced(body.span(), awaited), false))
        }
    }
}

/// The names from around the block that are cloned or restored, in whole or in part.
fn listed_names(options: &Options) -> Vec<Binding> {
    let mut bindings: Vec<Binding> = Vec::new();
    for name in options
        .clone
        .iter()
        .chain(options.restore.iter().map(|place| &place.root))
    {
        if bindings.iter().all(|binding| binding.name != *name) {
            bindings.push(captured(name));
        }
    }
    bindings
}

fn captured(name: &Ident) -> Binding {
    Binding {
        name: name.clone(),
        mutability: None,
        is_ref_mut: false,
        passing: Passing::Captured,
        is_receiver: name == "self",
        is_plain_data: false,
        is_surely_copy: false,
        may_be_unused: true,
        conditions: Vec::new(),
    }
}
