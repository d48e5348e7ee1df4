//! Which of a body's uses a retry can find the traces of.
//!
//! A use leaves none if nothing after it can fail, or if the body has first put the place into a
//! known state. The body is read in the order in which it runs. A use waits until a step that can
//! fail exposes it, or until the attempt succeeds.

use std::collections::BTreeSet;

use proc_macro2::Span;

use super::Access;
use super::place::{Place, Way};

/// One thing that the body does with a place outside it.
pub(super) struct Use {
    pub(super) place: Place,
    pub(super) change: Change,
    pub(super) span: Span,
    pub(super) is_in_loop: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    /// Only the type can tell whether this uses the value up.
    Access(Access),
    Drain,
    ReadToEnd,
    Write,
    Append,
    /// `if seen.insert(id)`, which has the other answer in a retry.
    TestedInsert,
    /// Into a map or a set that the body has asked, as a cache is.
    InsertAfterLookUp,
    /// With `=`, or a count with `+= 1`.
    Assignment,
    /// Any other assignment with an operator.
    Arithmetic,
}

#[derive(Default)]
pub(super) struct Flow {
    uses: Vec<Use>,
    /// Indexes into `uses`, here and below.
    exposed: BTreeSet<usize>,
    waiting: BTreeSet<usize>,
    /// The loops and closures around what is being read.
    pub(super) loops: u32,
    /// What the enclosing blocks have cleared, rewound or replaced so far.
    pub(super) reset: Vec<Place>,
    /// Every place that has been mentioned so far.
    pub(super) seen: Vec<Place>,
    /// Those of them in which something was looked up.
    pub(super) asked: Vec<Place>,
}

/// The uses that wait at one point of the body.
#[derive(Default)]
pub(super) struct Waiting(BTreeSet<usize>);

impl Flow {
    pub(super) fn note(&mut self, place: Place, change: Change, span: Span) {
        let is_assignment = matches!(change, Change::Assignment | Change::Arithmetic);
        if place.way == Way::Cloned || self.was_reset(&place) && !is_assignment {
            return;
        }
        let list = if self.loops > 0 {
            &mut self.exposed
        } else {
            &mut self.waiting
        };
        list.insert(self.uses.len());
        self.uses.push(Use {
            place,
            change,
            span,
            is_in_loop: self.loops > 0,
        });
    }

    fn was_reset(&self, place: &Place) -> bool {
        self.reset.iter().any(|reset| {
            reset.contains(place) && (reset.way == Way::Direct || reset.way == place.way)
        })
    }

    pub(super) fn has_seen(&self, place: &Place) -> bool {
        self.seen.iter().any(|seen| place.contains(seen))
    }

    pub(super) fn may_fail(&mut self) {
        self.exposed.append(&mut self.waiting);
    }

    pub(super) fn succeed(&mut self) {
        self.waiting.clear();
    }

    pub(super) fn waiting(&self) -> Waiting {
        Waiting(self.waiting.clone())
    }

    /// Goes back to a point, to read another branch from there. It gives what waits at the end of
    /// this one.
    pub(super) fn go_back(&mut self, to: &Waiting) -> Waiting {
        Waiting(std::mem::replace(&mut self.waiting, to.0.clone()))
    }

    /// Another branch also leads here.
    pub(super) fn merge(&mut self, other: Waiting) {
        self.waiting.extend(other.0);
    }

    pub(super) fn into_exposed(self) -> Vec<Use> {
        let exposed = self
            .uses
            .into_iter()
            .enumerate()
            .filter(|(index, _)| self.exposed.contains(index));
        exposed.map(|(_, found)| found).collect()
    }
}
