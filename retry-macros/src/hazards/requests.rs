//! Follows each POST or PATCH from where it is built, through the locals that hold it, to where it
//! is sent.
//!
//! So the send of a GET or of a channel is not taken for that of a POST beside it.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{ExprMethodCall, Path};

use super::keys::Keys;
use crate::tokens::mentions;

#[derive(Default)]
pub(super) struct Requests {
    writes: Vec<Write>,
    /// Whether the body sends something outside a commit that is not known to be any of the
    /// writes.
    has_other_send: bool,
}

struct Write {
    span: Span,
    /// The names whose values were made of it.
    holders: Vec<Ident>,
    /// It is written `.post(…)` or `Method::POST`, so any send may be its own. A function named
    /// `post` needs proof.
    is_surely_request: bool,
    is_sent_in_commit: bool,
    is_sent_outside: bool,
    has_key: bool,
}

impl Write {
    fn is_sent(&self) -> bool {
        self.is_sent_in_commit || self.is_sent_outside
    }
}

/// How many writes had been found at some point of the walk. The later ones are inside what was
/// walked since.
#[derive(Clone, Copy)]
pub(super) struct Position(usize);

impl Requests {
    pub(super) fn position(&self) -> Position {
        Position(self.writes.len())
    }

    fn note_write(&mut self, word: &Ident, is_surely_request: bool) {
        let span = word.span();
        self.writes.push(Write {
            span,
            holders: Vec::new(),
            is_surely_request,
            is_sent_in_commit: false,
            is_sent_outside: false,
            has_key: false,
        });
    }

    /// `Method::POST`.
    pub(super) fn note_path(&mut self, path: &Path) {
        if let [.., kind, method] = &Vec::from_iter(&path.segments)[..] {
            if kind.ident == "Method" && (method.ident == "POST" || method.ident == "PATCH") {
                self.note_write(&method.ident, true);
            }
        }
    }

    /// `ureq::post(…)` or `Request::post(…)`.
    pub(super) fn note_function(&mut self, path: &Path) {
        if let [.., _, function] = &Vec::from_iter(&path.segments)[..] {
            if is_write_method(&function.ident) {
                self.note_write(&function.ident, false);
            }
        }
    }

    pub(super) fn note_method(
        &mut self,
        before: Position,
        call: &ExprMethodCall,
        is_in_commit: bool,
        keys: &Keys,
    ) {
        let name = call.method.to_string();
        let is_send = name.starts_with("send") || name == "call";
        // reqwest's and hyper's ways to send a request that is already built.
        let may_be_send = (name == "execute" || name == "request") && call.args.len() == 1;
        if is_write_method(&call.method) && !call.args.is_empty() {
            self.note_write(&call.method, true);
        }
        if call
            .args
            .iter()
            .any(|argument| keys.is_in(argument.to_token_stream()))
        {
            self.parts_of(before, call.to_token_stream())
                .for_each(|write| write.has_key = true);
        }
        if is_send || may_be_send {
            let has_write = self.note_sent(before, call, is_in_commit);
            self.has_other_send |= is_send && !has_write && !is_in_commit;
        }
    }

    /// Says whether any write is a part of what is sent.
    pub(super) fn note_sent(
        &mut self,
        before: Position,
        sent: &dyn ToTokens,
        is_in_commit: bool,
    ) -> bool {
        let mut has_write = false;
        for write in self.parts_of(before, sent.to_token_stream()) {
            write.is_sent_in_commit |= is_in_commit;
            write.is_sent_outside |= !is_in_commit;
            has_write = true;
        }
        has_write
    }

    pub(super) fn note_stored(
        &mut self,
        before: Position,
        value: &dyn ToTokens,
        target: &dyn ToTokens,
    ) {
        let names = words(target.to_token_stream());
        for write in self.parts_of(before, value.to_token_stream()) {
            write.holders.extend(names.clone());
        }
    }

    /// The writes that these tokens build or name. Once one is sent, what is made of it is its
    /// response.
    fn parts_of(
        &mut self,
        before: Position,
        tokens: TokenStream,
    ) -> impl Iterator<Item = &mut Write> {
        let is_named = move |write: &Write| {
            write
                .holders
                .iter()
                .any(|name| mentions(tokens.clone(), &name.to_string()))
        };
        let unsent = self
            .writes
            .iter_mut()
            .enumerate()
            .filter(|(_, write)| !write.is_sent());
        unsent
            .filter(move |(at, write)| *at >= before.0 || is_named(write))
            .map(|(_, write)| write)
    }

    /// The call's key answers for the writes that are seen to carry it or, if none is, for all of
    /// them.
    pub(super) fn unanswered(&self, call_has_key: bool) -> impl Iterator<Item = Span> {
        let is_key_unseen = self.writes.iter().all(|write| !write.has_key);
        let is_answered = move |write: &Write| call_has_key && (write.has_key || is_key_unseen);
        let may_be_sent =
            |write: &Write| !write.is_sent() && write.is_surely_request && self.has_other_send;
        let sent = self
            .writes
            .iter()
            .filter(move |write| write.is_sent_outside || may_be_sent(write));
        sent.filter(move |write| !is_answered(write))
            .map(|write| write.span)
    }
}

fn is_write_method(name: &Ident) -> bool {
    name == "post" || name == "patch"
}

fn words(tokens: TokenStream) -> Vec<Ident> {
    let of_token = |token| match token {
        TokenTree::Group(group) => words(group.stream()),
        TokenTree::Ident(word) if word != "mut" && word != "self" => vec![word],
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(of_token).collect()
}
