//! The names that calls have computed at run time, which the catalog cannot know before.

#![allow(missing_docs, missing_debug_implementations, reason = "public only to generated code")]

use std::any::TypeId;
use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::guards::breaker::Breaker;
use crate::guards::budget::Budget;
use crate::platform::sync::lock;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Function,
    Breaker,
    Budget,
    Limiter,
}

pub(crate) type Names = BTreeSet<(Kind, &'static str)>;

static SEEN: Mutex<Names> = Mutex::new(BTreeSet::new());

impl Kind {
    pub(crate) fn of<Guard: 'static>() -> Self {
        match TypeId::of::<Guard>() {
            guard if guard == TypeId::of::<Breaker>() => Self::Breaker,
            guard if guard == TypeId::of::<Budget>() => Self::Budget,
            _ => Self::Limiter,
        }
    }
}

pub(crate) fn note(kind: Kind, name: &'static str) {
    lock(&SEEN).insert((kind, name));
}

pub(crate) fn all() -> Names {
    lock(&SEEN).clone()
}
