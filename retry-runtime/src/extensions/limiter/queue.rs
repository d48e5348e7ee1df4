//! Who waits, in which order, and whose permit each may borrow.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::task::Waker;

use super::feedback::Bounds;
use crate::engine::time::clock::Moment;

/// Ordered by priority, and then by the age of the call. A call inside an attempt has that
/// attempt's age, so work that has begun ends first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// 0 for the highest priority.
    pub(super) rank: u32,
    pub(super) age: u64,
    pub(super) permit: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) place: Place,
    pub(super) cost: u64,
    /// The permit of the attempt around it.
    pub(super) lender: Option<u64>,
    pub(super) since: Moment,
    pub(super) bounds: Bounds,
}

pub(super) struct Waiter {
    pub(super) request: Request,
    pub(super) gives_up: Option<Moment>,
    /// `None` if it is sure to be polled again.
    pub(super) waker: Option<Waker>,
    /// When its own timer goes off.
    pub(super) alarm: Option<Moment>,
    /// The address of its shutdown flag, and whether it is reading that.
    pub(super) flag: Option<(usize, bool)>,
}

enum Loan {
    Out,
    /// The lender has ended first. The permit goes to where it came from: another lender, or the
    /// limiter.
    Orphaned(Option<u64>),
}

/// Places in the order of some number. One type serves all of these, since each kind of `BTreeSet`
/// lengthens a cold build.
type Index = BTreeSet<(u64, Place)>;

#[derive(Default)]
pub(super) struct Queue {
    waiters: BTreeMap<Place, Waiter>,
    /// By when they give up, in nanoseconds.
    by_patience: Index,
    /// By the address of their shutdown flag.
    by_flag: Index,
    /// Waiters by their lender, for as long as that runs.
    borrowers: Index,
    loans: HashMap<u64, Loan>,
    /// The first borrower of each lender whose permit is not out.
    can_borrow: BTreeSet<Place>,
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    pub(super) fn get_mut(&mut self, place: Place) -> Option<&mut Waiter> {
        self.waiters.get_mut(&place)
    }

    pub(super) fn places(&self) -> Vec<Place> {
        self.waiters.keys().copied().collect()
    }

    /// The first for which there is a permit.
    pub(super) fn next(&self, has_free_permit: bool) -> Option<Place> {
        if has_free_permit {
            self.waiters.first_key_value().map(|(place, _)| place)
        } else {
            self.can_borrow.first()
        }
        .copied()
    }

    pub(super) fn last(&self) -> Option<Place> {
        self.waiters.last_key_value().map(|(place, _)| *place)
    }

    pub(super) fn newest_of_highest_priority(&self) -> Option<Place> {
        let rank = self.next(true)?.rank;
        self.waiters
            .range(
                ..=Place {
                    rank,
                    age: u64::MAX,
                    permit: u64::MAX,
                },
            )
            .next_back()
            .map(|(place, _)| *place)
    }

    pub(super) fn cost_of(&self, place: Place) -> u64 {
        self.request(place).map_or(0, |request| request.cost)
    }

    pub(super) fn request(&self, place: Place) -> Option<&Request> {
        self.waiters.get(&place).map(|waiter| &waiter.request)
    }

    pub(super) fn least_patient(&self) -> Option<(Moment, Place)> {
        let (nanos, place) = *self.by_patience.first()?;
        Some((Moment::from_nanos(nanos), place))
    }

    pub(super) fn insert(&mut self, waiter: Waiter) {
        let Request { place, lender, .. } = waiter.request;
        if let Some(time) = waiter.gives_up {
            self.by_patience.insert((time.nanos(), place));
        }
        self.waiters.insert(place, waiter);
        if let Some(lender) = lender {
            self.change_lender(lender, |queue| queue.borrowers.insert((lender, place)));
        }
    }

    /// Says whether it is one of the readers.
    pub(super) fn watch(&mut self, place: Place, flag: usize) -> bool {
        if !self.waiters.contains_key(&place) {
            return false;
        }
        self.by_flag.insert((flag as u64, place));
        let reads = self.readers(flag).contains(&Some(place));
        if let Some(waiter) = self.waiters.get_mut(&place) {
            waiter.flag = Some((flag, reads));
        }
        reads
    }

    /// The first and the last of those that share a flag read it for all, since a flag wakes
    /// nobody.
    fn readers(&self, flag: usize) -> [Option<Place>; 2] {
        let flag = flag as u64;
        let mut sharing = self
            .by_flag
            .range((flag, Place::default())..(flag + 1, Place::default()));
        [sharing.next(), sharing.next_back()].map(|reader| reader.map(|(_, place)| *place))
    }

    pub(super) fn remove(&mut self, place: Place, to_wake: &mut Vec<Waker>) -> Option<Waiter> {
        let mut waiter = self.waiters.remove(&place)?;
        if let Some((flag, _)) = waiter.flag.take() {
            self.by_flag.remove(&(flag as u64, place));
            for reader in self.readers(flag).into_iter().flatten() {
                let asleep = self
                    .waiters
                    .get_mut(&reader)
                    .filter(|reader| reader.flag == Some((flag, false)));
                to_wake.extend(asleep.and_then(|reader| reader.waker.take()));
            }
        }
        let lender = waiter.request.lender;
        if let Some(time) = waiter.gives_up {
            self.by_patience.remove(&(time.nanos(), place));
        }
        if let Some(lender) = lender {
            self.change_lender(lender, |queue| queue.borrowers.remove(&(lender, place)));
        }
        Some(waiter)
    }

    pub(super) fn has_loans(&self) -> bool {
        !self.loans.is_empty()
    }

    pub(super) fn can_lend(&self, lender: u64) -> bool {
        !self.loans.contains_key(&lender)
    }

    pub(super) fn lend(&mut self, lender: u64) {
        self.change_lender(lender, |queue| queue.loans.insert(lender, Loan::Out));
    }

    /// Takes a permit that has ended, with the one it was borrowed from. Says whether the limiter
    /// has one more to give.
    pub(super) fn give_back(&mut self, permit: u64, mut source: Option<u64>) -> bool {
        while let Some(place) = self.first_borrower(permit) {
            self.borrowers.remove(&(permit, place));
            self.can_borrow.remove(&place);
            if let Some(waiter) = self.waiters.get_mut(&place) {
                waiter.request.lender = None;
            }
        }
        if let Some(loan) = self.loans.get_mut(&permit) {
            *loan = Loan::Orphaned(source);
            return false;
        }
        while let Some(lender) = source {
            match self.change_lender(lender, |queue| queue.loans.remove(&lender)) {
                Some(Loan::Orphaned(its_source)) => source = its_source,
                _ => return false,
            }
        }
        true
    }

    fn first_borrower(&self, lender: u64) -> Option<Place> {
        let (found, place) = self.borrowers.range((lender, Place::default())..).next()?;
        (*found == lender).then_some(*place)
    }

    /// Keeps `can_borrow` true.
    fn change_lender<R>(&mut self, lender: u64, change: impl FnOnce(&mut Self) -> R) -> R {
        if let Some(place) = self.first_borrower(lender) {
            self.can_borrow.remove(&place);
        }
        let result = change(self);
        if let Some(place) = self
            .first_borrower(lender)
            .filter(|_| self.can_lend(lender))
        {
            self.can_borrow.insert(place);
        }
        result
    }
}
