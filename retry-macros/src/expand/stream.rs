//! What `resuming!` adds to the loop: an attempt opens a stream, and then hands on its items.

use proc_macro2::TokenStream;
use quote::quote_spanned;

use super::{Expansion, code};
use crate::cursor::Cursor;
use crate::tokens::{at, ends};

impl Expansion<'_> {
    /// The loop runs inside one future, also for an iterator, so that it can stop at each item.
    pub(super) fn stream(
        &self,
        Cursor { from, .. }: &Cursor,
        call: &TokenStream,
        is_move: bool,
    ) -> TokenStream {
        let (private, keyword) = (&self.private, is_move.then(|| code!(move)));
        let kind = if self.operation.is_async {
            code!(stream)
        } else {
            code!(iterator)
        };
        let outlet = quote_spanned!(at(ends(from).0)=> #private::Outlet::at(#from));
        code! {
            let __outlet = #outlet;
            __outlet.inlet().#kind(async #keyword { let mut __outlet = __outlet; #call })
        }
    }

    /// As the copies of `clone` are: made outside the opener, and taken inside.
    pub(super) fn copy_of_cursor(
        &self,
        Cursor { parameter, .. }: &Cursor,
    ) -> (TokenStream, TokenStream) {
        let private = &self.private;
        (
            code!(let __at = #private::Moved(__outlet.cursor());),
            code!(let #parameter = { __at }.0;),
        )
    }

    pub(super) fn forward(
        &self,
        Cursor { next, .. }: &Cursor,
        opened: &TokenStream,
    ) -> TokenStream {
        let (next, span) = (self.hook(next, 2), at(self.operation.body.span()));
        let forward = if self.operation.is_async {
            code!(forward)
        } else {
            code!(forward_blocking)
        };
        let state = code!(&__state);
        let forward = quote_spanned!(span=> #forward(__opened, #state, &mut __outlet, #next));
        code!({ let __opened = #opened; __call.#forward }.await)
    }
}
