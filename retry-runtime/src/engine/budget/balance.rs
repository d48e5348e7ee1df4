//! A budget's accounts. Calls are counted without a lock, in lanes that threads seldom share; a
//! retry adds them up under one.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::BudgetConfig;
use super::history::{PastCounts, Span};
use super::lane::Lane;
use crate::engine::sync::modelled::{AtomicU64, Mutex, lock};
use crate::engine::time::clock;
use crate::engine::window::{self, Slice};

/// A fixed number, so that neither a budget's size nor a retry's cost depends on the threads.
const LANES: usize = if cfg!(all(test, retry_loom)) { 1 } else { 32 };

thread_local! {
    /// It has no destructor, so it also serves a thread that is dropping its locals.
    static OWN_LANE: Cell<usize> = const { Cell::new(usize::MAX) };
}

pub(super) struct Balance {
    slice_width: AtomicU64,
    lanes: [Lane; LANES],
    /// What the lanes have handed over.
    calls: PastCounts,
    books: Mutex<Books>,
}

struct Books {
    config: BudgetConfig,
    retries: PastCounts,
    /// The calls that have succeeded by a retry which they paid for.
    saved_calls: PastCounts,
    granted: u64,
    refused: u64,
}

impl Balance {
    pub(super) fn new(config: BudgetConfig) -> Self {
        Self {
            slice_width: AtomicU64::new(Slice::width(config.window)),
            lanes: Default::default(),
            calls: PastCounts::default(),
            books: Mutex::new(Books {
                config,
                retries: PastCounts::default(),
                saved_calls: PastCounts::default(),
                granted: 0,
                refused: 0,
            }),
        }
    }

    pub(super) fn configure(&self, config: BudgetConfig) {
        let mut books = lock(&self.books);
        books.config = config;
        self.slice_width.store(Slice::width(config.window), Relaxed);
        self.lanes.iter().for_each(Lane::end_run);
    }

    /// The receipt is a packed word, whose slice is that of the call.
    #[inline(always)]
    #[cfg_attr(all(test, retry_loom), expect(clippy::modulo_one))]
    pub(super) fn deposit(&self) -> u64 {
        // A thread that has no lane yet may borrow the last for a few calls.
        self.lanes[OWN_LANE.get() % LANES]
            .count_in_run()
            .unwrap_or_else(|| self.deposit_by_the_clock())
    }

    #[cold]
    #[cfg_attr(all(test, retry_loom), expect(clippy::modulo_one))]
    fn deposit_by_the_clock(&self) -> u64 {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        if OWN_LANE.get() >= LANES {
            OWN_LANE.set(THREADS.fetch_add(1, Relaxed) % LANES);
        }
        let slice = self.slice_now();
        if let Some((earlier, calls)) = self.lanes[OWN_LANE.get()].count_in(slice) {
            self.calls.add(earlier, calls, slice);
        }
        slice.pack(0)
    }

    fn slice_now(&self) -> Slice {
        Slice::at(clock::now(), self.slice_width.load(Relaxed))
    }

    /// The receipt, or a new one if the call may have come after a pause in the traffic.
    pub(super) fn confirm(&self, receipt: u64) -> u64 {
        // One that was dated by the clock has no count.
        if receipt as u32 == 0 {
            return receipt;
        }
        let now = self.slice_now();
        self.lanes
            .iter()
            .for_each(|lane| lane.end_run_if_paused(now));
        if self.lanes.iter().any(|lane| lane.doubts(receipt)) {
            self.deposit_by_the_clock()
        } else {
            receipt
        }
    }

    pub(super) fn withdraw(&self, receipt: u64) -> bool {
        let mut books = lock(&self.books);
        // Read under the lock, or a thread that was held up would miss retries granted in a later
        // slice.
        let slice = self.slice_now();
        let span = Span::reaching(slice.unpack(receipt).0, slice);
        let in_lanes = self.lanes.iter().map(|lane| lane.calls(slice));
        let in_lanes = in_lanes
            .filter(|(slice, _)| span.contains(*slice))
            .map(|(_, calls)| u64::from(calls));
        // In this order, calls that are being handed over are missed rather than counted twice.
        let calls = self.calls.sum(span) + in_lanes.sum::<u64>();
        let config = books.config;
        let earned = books.saved_calls.sum(span) * u64::from(config.retries_for_saved_call());
        let spent = books.retries.sum(span).saturating_sub(earned);
        let granted = calls < u64::from(config.min_calls)
            || !window::reaches(spent, calls, config.ratio_millionths());
        if granted {
            books.retries.add(slice, 1, slice);
            books.granted += 1;
        } else {
            books.refused += 1;
        }
        granted
    }

    #[cold]
    pub(super) fn count_saved_call(&self) {
        let books = lock(&self.books);
        let slice = self.slice_now();
        books.saved_calls.add(slice, 1, slice);
    }

    pub(super) fn granted_and_refused(&self) -> (u64, u64) {
        let books = lock(&self.books);
        (books.granted, books.refused)
    }
}

#[cfg(all(test, retry_loom))]
mod loom_models {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;

    /// The balance, and the last receipt.
    fn balance_with_calls(calls: usize) -> (Arc<Balance>, u64) {
        // Or the first replay would differ from the rest, by choosing a lane.
        OWN_LANE.set(0);
        let balance = Balance::new(
            BudgetConfig::new()
                .ratio(0.5)
                .min_calls(0)
                .window(Duration::MAX),
        );
        let receipt = (0..calls).fold(0, |_, _| balance.deposit());
        (Arc::new(balance), receipt)
    }

    fn spawn_withdrawal(balance: &Arc<Balance>, receipt: u64) -> loom::thread::JoinHandle<bool> {
        let balance = balance.clone();
        loom::thread::spawn(move || balance.withdraw(receipt))
    }

    #[test]
    fn racing_withdrawals_take_exactly_what_is_there() {
        loom::model(|| {
            let (balance, receipt) = balance_with_calls(4);
            let racers = [(); 3].map(|()| spawn_withdrawal(&balance, receipt));
            assert_eq!(
                racers
                    .map(|racer| racer.join().unwrap())
                    .iter()
                    .filter(|granted| **granted)
                    .count(),
                2
            );
            assert_eq!(balance.granted_and_refused(), (2, 1));
        });
    }

    #[test]
    fn a_call_that_outlasted_the_window_races_for_the_same_retries() {
        loom::model(|| {
            let (balance, receipt) = balance_with_calls(2);
            let long_before = receipt.wrapping_sub(Slice(100).pack(0));
            let racers = [receipt, long_before].map(|receipt| spawn_withdrawal(&balance, receipt));
            assert_eq!(
                racers
                    .map(|racer| racer.join().unwrap())
                    .iter()
                    .filter(|granted| **granted)
                    .count(),
                1
            );
        });
    }

    #[test]
    fn a_racing_deposit_is_neither_lost_nor_spent_twice() {
        loom::model(|| {
            let (balance, receipt) = balance_with_calls(2);
            let racers = [(); 2].map(|()| spawn_withdrawal(&balance, receipt));
            balance.deposit();
            for racer in racers {
                racer.join().unwrap();
            }
            while balance.withdraw(receipt) {}
            assert_eq!(balance.granted_and_refused().0, 2);
        });
    }
}
