//! Notices work that runs side by side. That can only refuse a `commit!`, or make `progressed()`
//! forget less.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::tokens::{anywhere, as_group, is_word, mentions, word_of};

/// Whether this function, method or macro runs several futures at once.
pub(crate) fn is_combinator(name: &str) -> bool {
    let name = name.strip_prefix("try_").unwrap_or(name);
    matches!(
        name,
        "join_all" | "buffered" | "buffer_unordered" | "for_each_concurrent" | "flatten_unordered"
    )
}

fn starts_several(tokens: TokenStream) -> bool {
    let does_so = |word: String| {
        is_combinator(&word)
            || word.starts_with("spawn")
            || word == "FuturesUnordered"
            || word == "FuturesOrdered"
    };
    anywhere(tokens, &|rest| word_of(&rest[0]).is_some_and(does_so))
}

/// Whether the body starts several items, and then calls `progressed()` in a loop over their
/// results. Each such call records one item, while the commits of others may be done too.
pub(crate) fn progresses_item_by_item(body: TokenStream) -> bool {
    starts_several(body.clone()) && has_loop_over_results(body)
}

fn has_loop_over_results(tokens: TokenStream) -> bool {
    let mut is_loop_due = false;
    for token in tokens {
        is_loop_due |= ["for", "while", "loop", "for_each", "try_for_each"]
            .iter()
            .any(|word| is_word(&token, word));
        let TokenTree::Group(group) = &token else {
            continue;
        };
        let inside = group.stream();
        let is_over_results = is_loop_due
            && mentions(inside.clone(), "progressed")
            && !starts_several(inside.clone());
        if is_over_results || has_loop_over_results(inside) {
            return true;
        }
        is_loop_due &= as_group(&token, Delimiter::Brace).is_none();
    }
    false
}
