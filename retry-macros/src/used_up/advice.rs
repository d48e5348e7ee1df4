//! What each error says.

use super::flow::Change;
use super::place::{Place, Way};
use crate::operation::{Binding, Passing};

/// `None` for a change whose error comes from the type. An assignment matters for a transaction, or
/// else beside `restore`.
pub(super) fn for_change(
    change: Change,
    place: &Place,
    is_for_transaction: bool,
) -> Option<String> {
    let place = &if place.way == Way::Indirect {
        place.direct_part()
    } else {
        place.clone()
    };
    // A copy of a handle would lead to the same lock.
    let restore = match place.way {
        Way::Locked => String::new(),
        _ => format!(
            "`restore({})` to have each attempt start over with all of it, or ",
            place.direct_part()
        ),
    };
    Some(match change {
        Change::Access(_) => return None,
        Change::Drain => format!(
            "a failed attempt would lose what this takes out of `{place}`; read it, and clear \
             what was read as the last step, as `drain(..count);` does; or add \
             {restore}`keep({place})` if what a failed attempt took may be lost"
        ),
        Change::ReadToEnd => format!(
            "a retry would find `{place}` at its end, and read nothing; rewind it first; or add \
             {restore}`keep({place})` if a retry should go on from there"
        ),
        Change::Write => format!(
            "a retry would write to `{place}` after what the failed attempt wrote; create this \
             writer in the body, or add `keep({place})` if the body resumes where it stopped"
        ),
        Change::Append => format!(
            "a retry would add this to `{place}` again; collect it in the body, and add it as the \
             last step; or add {restore}`keep({place})` if a retry should go on from there"
        ),
        Change::TestedInsert => format!(
            "a retry would find this in `{place}` already, and take the other branch; test with \
             `contains`, and insert as the last step; or add {restore}`keep({place})` if a retry \
             should find it"
        ),
        Change::InsertAfterLookUp => format!(
            "if the commit fails, a retry would find this in `{place}`, and take it for stored; \
             insert it after the call; or add {restore}`keep({place})` if it holds whether or not \
             the transaction does"
        ),
        Change::Assignment | Change::Arithmetic if !is_for_transaction => format!(
            "`restore` puts another field back, and `{place}` would keep this change; add \
             {restore}`keep({place})` if it should; to go on from where the failed attempt \
             stopped, name both in `keep(…)`"
        ),
        Change::Assignment | Change::Arithmetic => format!(
            "a failed transaction is rolled back, and this change to `{place}` is not; make it \
             after the call; or add {restore}`keep({place})` if it should outlast a failed attempt"
        ),
    })
}

pub(super) fn for_mutable(Binding { name, passing, .. }: &Binding) -> String {
    match passing {
        Passing::MutableReference { .. } => format!(
            "a retry would see where the failed attempt left `{name}`; add `restore({name})` to \
             put a reader or a collection back, or `keep({name})` to carry on; for a slice, move \
             its `mut` to a `let mut {name} = &mut *{name};` in the body"
        ),
        Passing::Local => format!(
            "if an attempt changes `{name}`, the retry sees that; add `keep({name})` to carry the \
             changes over, or `clone({name})` to start each attempt from a copy; if none changes \
             it, write `let {name} = {name};` before the async block"
        ),
        Passing::Value | Passing::Captured => format!(
            "a retry would see what the failed attempt did to `{name}`; add `clone({name})` to \
             start each attempt from the original, `restore({name})` to put a reader back, or \
             `keep({name})` to carry the changes over"
        ),
    }
}
