//! Which functions are held to one attempt, so that retries add up and do not multiply.

use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::Mutex;

use crate::engine::sync::lock;

/// What it takes to free a function that gave up again after a success had freed it. If one were
/// enough, a fan-out to good and bad keys would get new retries for each bad one.
const SUCCESSES_AFTER_RELAPSE: u32 = 10;

/// The address of something that stands for one use of a macro, or for one layer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FunctionId(NonZeroUsize);

impl FunctionId {
    pub(super) const NONE: Self = Self(NonZeroUsize::MAX);
    /// Stands for the handler of an inbound request. No value has this address.
    pub(super) const HANDLER: Self = Self(NonZeroUsize::new(usize::MAX - 1).unwrap());

    #[inline]
    pub(crate) fn of<T: ?Sized>(owner: &T) -> Self {
        Self(NonNull::from(owner).addr())
    }
}

/// The holds that one call has put on the functions inside it.
#[derive(Default)]
pub(crate) struct Holds {
    /// Whether a function that is not listed is held too, until it succeeds.
    is_for_all: bool,
    listed: Mutex<Listed>,
}

/// A call has few functions inside it, so they are in no order.
#[derive(Default)]
struct Listed(Vec<(FunctionId, Hold)>);

impl Listed {
    fn get(&mut self, function: FunctionId) -> Option<&mut Hold> {
        let (_, hold) = self.0.iter_mut().find(|(listed, _)| *listed == function)?;
        Some(hold)
    }

    fn set(&mut self, function: FunctionId, hold: Hold) {
        match self.get(function) {
            Some(listed) => *listed = hold,
            None => self.0.push((function, hold)),
        }
    }
}

#[derive(Clone, Copy)]
enum Hold {
    UntilSuccess,
    /// It has been freed before, and has had this many successes in a row since it was held again.
    AfterRelapse(u32),
    /// It is the holder's own function. In a recursion, the success of one branch says nothing of
    /// the others.
    ForTheCall,
    Lifted,
}

impl Holds {
    pub(crate) fn for_all() -> Self {
        Self {
            is_for_all: true,
            listed: Mutex::default(),
        }
    }

    /// `was_freed_above` if a success has lifted its hold in a call further out.
    pub(crate) fn hold(&self, function: FunctionId, was_freed_above: bool) {
        let is_relapse = was_freed_above || self.has_freed(function);
        lock(&self.listed).set(
            function,
            if is_relapse {
                Hold::AfterRelapse(0)
            } else {
                Hold::UntilSuccess
            },
        );
    }

    pub(super) fn has_freed(&self, function: FunctionId) -> bool {
        matches!(
            lock(&self.listed).get(function),
            Some(Hold::Lifted | Hold::AfterRelapse(_))
        )
    }

    pub(crate) fn hold_for_the_call(&self, function: FunctionId) {
        lock(&self.listed).set(function, Hold::ForTheCall);
    }

    pub(crate) fn forget(&self, function: FunctionId) {
        lock(&self.listed)
            .0
            .retain(|(listed, _)| *listed != function);
    }

    pub(super) fn note_success(&self, function: FunctionId) {
        let mut listed = lock(&self.listed);
        let hold = match listed.get(function) {
            None if !self.is_for_all => return,
            Some(Hold::ForTheCall) => return,
            Some(Hold::AfterRelapse(successes)) if *successes + 1 < SUCCESSES_AFTER_RELAPSE => {
                Hold::AfterRelapse(*successes + 1)
            }
            _ => Hold::Lifted,
        };
        listed.set(function, hold);
    }

    /// Ends its run of successes.
    pub(super) fn note_give_up(&self, function: FunctionId) {
        if let Some(Hold::AfterRelapse(successes)) = lock(&self.listed).get(function) {
            *successes = 0;
        }
    }

    pub(super) fn has(&self, function: FunctionId) -> bool {
        lock(&self.listed)
            .get(function)
            .map_or(self.is_for_all, |hold| !matches!(hold, Hold::Lifted))
    }
}
