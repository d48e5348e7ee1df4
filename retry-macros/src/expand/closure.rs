//! Puts the loop in place of `retrying!` or `resuming!`.

use proc_macro2::TokenStream;

use super::{Expansion, code};
use crate::build::Build;
use crate::closure::Closure;
use crate::used_up::Undeclared;

/// `{ VALUES; LOOP }`, or `{ VALUES; async { LOOP } }`. The values come first, so that `move` does
/// not take what only they use.
pub(crate) fn closure(
    Closure {
        options,
        operation,
        is_move,
    }: &Closure,
    undeclared: &Undeclared,
    build: Build,
) -> TokenStream {
    let expansion = Expansion::new(options, operation, undeclared, build);
    let (private, values, call) = (&expansion.private, expansion.values(), expansion.call());
    let (traps, probes, move_probes) = (
        &undeclared.traps,
        expansion.take_probes(),
        expansion.move_probes(),
    );
    let (values, call) = (code!(#(#traps)* #values #probes), code!(#move_probes #call));
    if let Some(cursor) = &operation.cursor {
        let stream = expansion.stream(cursor, &call, *is_move);
        return code!({ #values #stream });
    }
    match (operation.is_async, is_move) {
        (true, true) => code!({ #values async move { #call } }),
        (true, false) => code!({ #values async { #call } }),
        (false, true) => code!({ #values #private::run(move || { #call }) }),
        (false, false) => code!({ #values #call }),
    }
}
