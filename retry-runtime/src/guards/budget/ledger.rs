//! A budget's accounts. Calls are counted without a lock, in lanes that threads seldom share; a retry adds them up
//! under one.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::BudgetConfig;
use super::history::{History, Span};
use crate::guards::window::{self, Slice};
use crate::platform::sync::modelled::{AtomicU64, Mutex, lock};
use crate::platform::{self, clock};

/// For each this many calls that a lane has counted in a slice, it counts one without reading the clock, and fewer than
/// this many in a row. So a pause in the traffic dates few calls too early, both in number and as a share.
const CALLS_PER_READING: u32 = 64;
/// A fixed number, so that neither a budget's size nor a retry's cost depends on the threads.
const LANES: usize = if cfg!(all(test, retry_loom)) { 1 } else { 32 };
/// A lane hands its count over long before that can overflow.
const MOST_IN_LANE: u32 = 1 << 30;

thread_local! {
    /// It has no destructor, so it also serves a thread that is dropping its locals.
    static OWN_LANE: Cell<usize> = const { Cell::new(usize::MAX) };
}

pub(super) struct Ledger {
    slice_width: AtomicU64,
    lanes: [Lane; LANES],
    /// What the lanes have handed over.
    calls: History,
    books: Mutex<Books>,
}

#[derive(Default)]
#[repr(align(128))]
struct Lane {
    /// Packed with their slice.
    calls: AtomicU64,
    /// While `calls` is below this, a call is taken to be in the same slice.
    trusted_until: AtomicU64,
}

struct Books {
    config: BudgetConfig,
    retries: History,
    granted: u64,
    refused: u64,
}

impl Ledger {
    pub(super) fn new(config: BudgetConfig) -> Self {
        Self {
            slice_width: AtomicU64::new(Slice::width(config.window)),
            lanes: Default::default(),
            calls: History::default(),
            books: Mutex::new(Books { config, retries: History::default(), granted: 0, refused: 0 }),
        }
    }

    pub(super) fn configure(&self, config: BudgetConfig) {
        let mut books = lock(&self.books);
        books.config = config;
        self.slice_width.store(Slice::width(config.window), Relaxed);
        self.lanes.iter().for_each(|lane| lane.trusted_until.store(0, Relaxed));
    }

    /// The receipt is a packed word, whose slice is that of the call.
    #[inline(always)]
    pub(super) fn deposit(&self) -> u64 {
        match self.lanes.get(OWN_LANE.get()) {
            Some(lane) if lane.calls.load(Relaxed) < lane.trusted_until.load(Relaxed) && !platform::in_sandbox() => {
                lane.calls.fetch_add(1, Relaxed)
            }
            _ => self.deposit_by_the_clock(),
        }
    }

    #[cold]
    #[cfg_attr(all(test, retry_loom), expect(clippy::modulo_one))]
    fn deposit_by_the_clock(&self) -> u64 {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        if OWN_LANE.get() >= LANES {
            OWN_LANE.set(THREADS.fetch_add(1, Relaxed) % LANES);
        }
        let (lane, width) = (&self.lanes[OWN_LANE.get()], self.slice_width.load(Relaxed));
        let slice = Slice::at(clock::now(), width);
        let mut trusted = 0;
        if (slice.pack(0)..slice.pack(MOST_IN_LANE)).contains(&lane.calls.load(Relaxed)) {
            let count = lane.calls.fetch_add(1, Relaxed) as u32 + 1;
            if count >= CALLS_PER_READING && clock::is_real() {
                trusted = slice.pack(count + (count / CALLS_PER_READING).min(CALLS_PER_READING - 1));
            }
        } else {
            let (earlier, calls) = slice.unpack(lane.calls.swap(slice.pack(1), Relaxed));
            self.calls.add(earlier, calls, slice);
        }
        lane.trusted_until.store(trusted, Relaxed);
        slice.pack(0)
    }

    pub(super) fn withdraw(&self, receipt: u64) -> bool {
        let mut books = lock(&self.books);
        // Read under the lock, or a thread that was held up would miss retries granted in a later slice.
        let slice = Slice::at(clock::now(), self.slice_width.load(Relaxed));
        // A lane that has fallen behind is told.
        for lane in self.lanes.iter().filter(|lane| (1..slice.pack(0)).contains(&lane.trusted_until.load(Relaxed))) {
            lane.trusted_until.store(0, Relaxed);
        }
        let span = Span::reaching(slice.unpack(receipt).0, slice);
        let in_lanes = self.lanes.iter().map(|lane| slice.unpack(lane.calls.load(Relaxed)));
        let in_lanes = in_lanes.filter(|(slice, _)| span.contains(*slice)).map(|(_, calls)| u64::from(calls));
        // In this order, calls that are being handed over are missed rather than counted twice.
        let calls = self.calls.sum(span) + in_lanes.sum::<u64>();
        let granted = calls < books.config.min_calls.into()
            || !window::reaches(books.retries.sum(span), calls, books.config.ratio_millionths);
        if granted {
            books.retries.add(slice, 1, slice);
            books.granted += 1;
        } else {
            books.refused += 1;
        }
        granted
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

    /// The ledger, and the last receipt.
    fn ledger_with_calls(calls: usize) -> (Arc<Ledger>, u64) {
        // Or the first replay would differ from the rest, by choosing a lane.
        OWN_LANE.set(0);
        let ledger = Ledger::new(BudgetConfig::new().ratio(0.5).min_calls(0).window(Duration::MAX));
        let receipt = (0..calls).fold(0, |_, _| ledger.deposit());
        (Arc::new(ledger), receipt)
    }

    fn spawn_withdrawal(ledger: &Arc<Ledger>, receipt: u64) -> loom::thread::JoinHandle<bool> {
        let ledger = ledger.clone();
        loom::thread::spawn(move || ledger.withdraw(receipt))
    }

    #[test]
    fn racing_withdrawals_take_exactly_what_is_there() {
        loom::model(|| {
            let (ledger, receipt) = ledger_with_calls(4);
            let racers = [(); 3].map(|()| spawn_withdrawal(&ledger, receipt));
            assert_eq!(racers.map(|racer| racer.join().unwrap()).iter().filter(|granted| **granted).count(), 2);
            assert_eq!(ledger.granted_and_refused(), (2, 1));
        });
    }

    #[test]
    fn a_call_that_outlasted_the_window_races_for_the_same_retries() {
        loom::model(|| {
            let (ledger, receipt) = ledger_with_calls(2);
            let long_before = receipt.wrapping_sub(Slice(100).pack(0));
            let racers = [receipt, long_before].map(|receipt| spawn_withdrawal(&ledger, receipt));
            assert_eq!(racers.map(|racer| racer.join().unwrap()).iter().filter(|granted| **granted).count(), 1);
        });
    }

    #[test]
    fn a_racing_deposit_is_neither_lost_nor_spent_twice() {
        loom::model(|| {
            let (ledger, receipt) = ledger_with_calls(2);
            let racers = [(); 2].map(|()| spawn_withdrawal(&ledger, receipt));
            ledger.deposit();
            for racer in racers {
                racer.join().unwrap();
            }
            while ledger.withdraw(receipt) {}
            assert_eq!(ledger.granted_and_refused().0, 2);
        });
    }
}
