//! Chooses the error that a fault shows as, by what its function makes of each.

use std::io::ErrorKind;

use crate::engine::error::http::HttpError;
use crate::extensions::testing::chaos::symptom::{Exposure, Symptom};
use crate::extensions::testing::chaos::trial::Reaction;

/// The errors that a function is asked about, the commonest first.
pub(super) fn candidates(exposure: Exposure, is_transaction: bool) -> Vec<Symptom> {
    let mut kinds = [
        ErrorKind::ConnectionRefused,
        ErrorKind::ConnectionReset,
        ErrorKind::Deadlock,
        ErrorKind::TimedOut,
    ];
    if is_transaction {
        kinds.swap(0, 2);
    }
    let mut all = Vec::from(kinds.map(Symptom::Io));
    // A database never gives these, so retrying them says nothing of its function.
    if !exposure.is_for_database || !exposure.takes_io {
        all.extend([429, 504, 503, 502, 500].map(|status| Symptom::Http(HttpError::new(status))));
        let rarer_kinds = [
            ErrorKind::Interrupted,
            ErrorKind::BrokenPipe,
            ErrorKind::ConnectionAborted,
            ErrorKind::UnexpectedEof,
            ErrorKind::WouldBlock,
            ErrorKind::ResourceBusy,
        ];
        all.extend(rarer_kinds.map(Symptom::Io));
    }
    all.retain(|symptom| symptom.suits(exposure));
    all
}

/// What a point in an attempt stands for, which decides the errors that can come there.
#[derive(Clone, Copy)]
pub(super) enum Need {
    /// Nothing has happened yet.
    Refusal,
    /// The work has been done, or may have been.
    LostReply,
    /// Either that, or the refusal of the step that comes next.
    LostReplyOrRefusal,
}

/// The first error of each kind that one function has been given.
#[derive(Default)]
pub(super) struct Errors {
    retried_refusal: Option<Symptom>,
    retried_loss: Option<Symptom>,
    /// It still ends a commit in doubt, and a caller may retry it.
    permanent_loss: Option<Symptom>,
}

impl Errors {
    pub(super) fn learn(&mut self, symptom: Symptom, reaction: Reaction) {
        let is_busy = matches!(
            symptom,
            Symptom::Io(ErrorKind::WouldBlock | ErrorKind::ResourceBusy)
        );
        let kind = match (reaction.is_retried, reaction.is_without_effect || is_busy) {
            (true, true) => &mut self.retried_refusal,
            (true, false) => &mut self.retried_loss,
            (false, false) => &mut self.permanent_loss,
            (false, true) => return,
        };
        kind.get_or_insert(symptom);
    }

    pub(super) fn are_complete(&self) -> bool {
        self.retried_refusal.is_some() && self.retried_loss.is_some()
    }

    /// `None` if the function has no error that could come there.
    pub(super) fn choose(&self, need: Need) -> Option<Symptom> {
        let preferences: &[_] = match need {
            Need::Refusal => &[&self.retried_refusal, &self.retried_loss],
            Need::LostReply => &[&self.retried_loss, &self.permanent_loss],
            Need::LostReplyOrRefusal => &[&self.retried_loss, &self.retried_refusal],
        };
        preferences.iter().find_map(|&symptom| symptom.clone())
    }
}
