//! What the name of a method says about the value that it is called on.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::{Expr, ExprMethodCall};

use super::Access;
use crate::tokens::mentions;

/// They lead to what a lock or a cell holds.
pub(super) const LOCKS: &str = "blocking_lock blocking_write borrow_mut lock try_lock write";
/// They lead to a part of the value.
pub(super) const ACCESSORS: &str = "as_deref_mut as_mut as_ref back_mut entry expect first_mut \
                                    front_mut get_mut get_or_insert_with iter_mut last_mut \
                                    map_err ok_or ok_or_else or_default or_insert or_insert_with \
                                    unwrap unwrap_or_else values_mut";
/// They leave a collection's length, and a reader's or a writer's position, as they find it.
const LOOKS: &str = "as_bytes as_slice as_str capacity chunks clone contains contains_key first \
                     flush get is_empty iter join last len metadata reserve sync_all sync_data \
                     to_owned to_string to_vec";
/// They move a file, a socket or a receiver on, or hand it out, through a shared reference.
const MOVES_SHARED: &str =
    "as_ref bytes chain clone into_iter iter read_line recv recv_timeout take try_iter try_recv";
/// How the names begin that move a reader, a writer, an iterator or a stream on, or may change a
/// collection's length.
const MOVES_EXCLUSIVE: &str = "append blocking_recv by_ref extend insert next push_str read recv \
                               remove swap_remove try_next try_recv write";
/// How the names begin that add to a sequence, and that no map has.
const PUSHES: &str = "extend_from push put_";
const WRITES: &str = "write_all write_all_buf write_char write_fmt write_str write_vectored";
/// How the names begin that take a function. A generic one has no type to probe until it is passed.
pub(super) const TAKES_FUNCTION: &str = "all and_then any filter find flat_map fold for_each inspect is_ map max_by min_by ok_or_else \
     or_else position reduce retain sort spawn then try_ unwrap_or_else";

pub(super) fn is_among(name: &Ident, names: &str) -> bool {
    names.split(' ').any(|known| name == known)
}

pub(super) fn begins_with(name: &Ident, beginnings: &str) -> bool {
    let name = name.to_string();
    beginnings
        .split(' ')
        .any(|beginning| name.starts_with(beginning))
}

/// What the call asks of its receiver, whose type then tells whether that uses it up.
pub(super) fn access(method: &Ident, is_value_used: bool) -> Option<Access> {
    let stays = ["_at", "_timeout"]
        .iter()
        .any(|ending| method.to_string().ends_with(ending));
    if method == "try_clone" {
        Some(Access::Duplicated)
    } else if pushes(method) || is_value_used && is_among(method, "remove remove_entry swap_remove")
    {
        Some(Access::Resized)
    } else if begins_with(method, MOVES_EXCLUSIVE) && !stays {
        Some(Access::Exclusive)
    } else {
        is_among(method, MOVES_SHARED).then_some(Access::Shared)
    }
}

pub(super) fn only_looks(method: &Ident) -> bool {
    is_among(method, LOOKS)
}

/// Its argument is overwritten, and keeps its length.
pub(super) fn fills_slice(method: &Ident) -> bool {
    is_among(
        method,
        "peek peek_from read read_at read_exact read_exact_at recv recv_from",
    )
}

pub(super) fn pushes(method: &Ident) -> bool {
    begins_with(method, PUSHES)
}

pub(super) fn appends(method: &Ident) -> bool {
    pushes(method) || is_among(method, "append extend")
}

pub(super) fn writes(method: &Ident) -> bool {
    is_among(method, WRITES)
}

/// A writer of CSV has these, and none of the traits that a probe could find.
pub(super) fn writes_record(method: &Ident) -> bool {
    is_among(method, "write_byte_record write_field write_record")
}

pub(super) fn clears(method: &Ident) -> bool {
    is_among(method, "clear truncate")
}

/// Whether it moves to a position that an earlier attempt cannot have changed.
pub(super) fn rewinds(ExprMethodCall { method, args, .. }: &ExprMethodCall) -> bool {
    let to = args.to_token_stream();
    let is_relative =
        mentions(to.clone(), "Current") || to.to_string().replace(' ', "").ends_with("End(0)");
    is_among(method, "rewind seek set_position") && !is_relative
}

pub(super) fn drains(
    ExprMethodCall {
        receiver,
        method,
        args,
        ..
    }: &ExprMethodCall,
) -> bool {
    let is_field = matches!(**receiver, Expr::Field(_));
    match args.first() {
        None if method == "pop" || method == "take" && is_field => true,
        Some(index) if method == "remove" => is_field && index.to_token_stream().to_string() == "0",
        _ => is_among(method, "drain split_off") || begins_with(method, "pop_"),
    }
}
