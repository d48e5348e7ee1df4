//! The input of `resuming!`: that of `retrying!`, with a cursor.

use proc_macro2::{Ident, Span, TokenStream};
use syn::parse::ParseStream;
use syn::{Error, Expr, Result, Token};

use crate::closure::{Closure, is_at_closure};
use crate::cursor::Cursor;
use crate::options::{Options, expression};

/// The options of `retrying!` that it does not take, and why.
const REFUSED: [(&str, &str); 8] = [
    (
        "worker",
        "a commit in doubt has to end a stream; for a source that should never end, write \
         `endless = true`",
    ),
    (
        "hedge",
        "two streams at once would each give the same items; remove `hedge`",
    ),
    (
        "until",
        "each item goes to the consumer as it comes, so `until` could retry none; use \
         `take_while` on the stream",
    ),
    (
        "retry_ok",
        "each item goes to the consumer as it comes, so `retry_ok` could retry none; have the \
         stream give an `Err` for it",
    ),
    (
        "fallback",
        "a stream has no one value for `fallback` to give; its final error is its last item, so \
         handle it there",
    ),
    (
        "on_doubt",
        "a stream has no one value for `on_doubt` to give; its final error is its last item, so \
         handle it there",
    ),
    (
        "transaction",
        "the consumer has the items before any commit; begin the transaction around the loop that \
         reads them",
    ),
    (
        "restore",
        "a stream goes on from its cursor, and `restore` would go back to the start; keep the \
         position in `from`",
    ),
];

fn is_at_cursor(input: ParseStream<'_>) -> bool {
    input.peek2(Token![=])
        && input
            .fork()
            .parse::<Ident>()
            .is_ok_and(|key| key == "from" || key == "next")
}

pub(crate) fn parse(input: ParseStream<'_>) -> Result<Closure> {
    let (mut options, mut from, mut next) = (Options::default(), None, None);
    loop {
        options.parse_until(input, |input| is_at_cursor(input) || is_at_closure(input))?;
        if !is_at_cursor(input) {
            break;
        }
        let (key, _): (Ident, Token![=]) = (input.parse()?, input.parse()?);
        if if key == "from" { &mut from } else { &mut next }
            .replace(expression(input)?)
            .is_some()
        {
            return Err(Error::new(
                key.span(),
                format!("`{key}` is given twice; keep one"),
            ));
        }
        input.parse::<Option<Token![,]>>()?;
    }
    if let Some(((key, _), why)) = REFUSED
        .iter()
        .find_map(|(key, why)| Some((options.written(key)?, why)))
    {
        return Err(Error::new(key.span(), why));
    }
    let missing = |fix| Error::new(Span::call_site(), fix);
    let from = from.ok_or_else(|| {
        missing("`resuming!` needs a cursor to open the stream at; add `from = 0u64`, or its like")
    })?;
    let next = next.ok_or_else(|| {
        missing("each item has to move the cursor on; add `next = |at, item| *at = …`")
    })?;
    if let Expr::Closure(closure) = &next {
        if closure.inputs.len() != 2 || closure.asyncness.is_some() {
            return Err(Error::new(
                closure.inputs_begin.span,
                "write `next = |at, item| *at = …`",
            ));
        }
    }
    Closure::after(
        options,
        Some(Cursor {
            from,
            next,
            parameter: TokenStream::new(),
            names: Vec::new(),
        }),
        input,
    )
}
