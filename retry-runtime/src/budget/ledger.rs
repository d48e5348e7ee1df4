//! A budget's accounts. Each thread counts its own calls without a lock; a retry adds them up under one.

use std::sync::atomic::Ordering::Relaxed;

use thread_local::ThreadLocal;

use super::BudgetConfig;
use crate::window::{self, Slice, Tally};
use crate::world::sync::modelled::{AtomicU64, Mutex, lock};
use crate::world::{self, clock};

/// A slice this wide hides the error of one coarse tick; a narrower one needs the precise clock.
const COARSE_WIDTH_NANOS: u64 = 50_000_000;

thread_local! {
    /// Any type with a destructor would do.
    static THREAD_IS_ALIVE: Vec<()> = const { Vec::new() };
}

pub(super) struct Ledger {
    slice_width: AtomicU64,
    calls: ThreadLocal<OwnLines<Lane>>,
    /// On lines of its own, so that retries do not slow down the readers of the fields above.
    books: OwnLines<Mutex<Books>>,
}

#[derive(Default)]
#[repr(align(128))]
struct OwnLines<T>(T);

/// One thread's calls.
#[derive(Default)]
struct Lane {
    /// While the coarse clock shows this, a call belongs in `slice`, and the precise clock need not be read.
    tick: AtomicU64,
    slice: AtomicU64,
    calls: Tally,
}

struct Books {
    config: BudgetConfig,
    retries: Tally,
    granted: u64,
    refused: u64,
}

impl Ledger {
    pub(super) fn new(config: BudgetConfig) -> Self {
        Self {
            slice_width: AtomicU64::new(Slice::width(config.window)),
            calls: ThreadLocal::new(),
            books: OwnLines(Mutex::new(Books { config, retries: Tally::default(), granted: 0, refused: 0 })),
        }
    }

    pub(super) fn configure(&self, config: BudgetConfig) {
        let mut books = lock(&self.books.0);
        books.config = config;
        self.slice_width.store(Slice::width(config.window), Relaxed);
        self.calls.iter().for_each(|lane| lane.0.tick.store(0, Relaxed));
    }

    /// `tick` is the coarse clock's.
    #[inline]
    pub(super) fn deposit(&self, tick: u64) {
        // `ThreadLocal` panics once a thread has begun to drop its locals, so a call made that late goes uncounted.
        if THREAD_IS_ALIVE.try_with(|_| ()).is_err() {
            return;
        }
        match self.calls.get() {
            Some(OwnLines(lane)) if lane.tick.load(Relaxed) == tick && !world::in_sandbox() => {
                lane.calls.add(Slice(lane.slice.load(Relaxed)));
            }
            _ => self.deposit_in_new_tick(tick),
        }
    }

    #[cold]
    fn deposit_in_new_tick(&self, tick: u64) {
        let (OwnLines(lane), width) = (self.calls.get_or_default(), self.slice_width.load(Relaxed));
        let slice = Slice::at(clock::now(), width);
        lane.calls.add(slice);
        if width >= COARSE_WIDTH_NANOS && clock::is_real() {
            lane.slice.store(slice.0, Relaxed);
            lane.tick.store(tick, Relaxed);
        }
    }

    pub(super) fn withdraw(&self) -> bool {
        let mut books = lock(&self.books.0);
        // Read under the lock, or a thread that was held up would miss retries granted in a later slice.
        let now = clock::now();
        let slice = Slice::at(now, self.slice_width.load(Relaxed));
        let calls: u64 = self.calls.iter().map(|lane| lane.0.calls.sum(slice)).sum();
        let granted = calls < books.config.min_calls.into()
            || !window::reaches(books.retries.sum(slice), calls, books.config.ratio_millionths);
        if granted {
            books.retries.add(slice);
            books.granted += 1;
        } else {
            books.refused += 1;
        }
        granted
    }

    pub(super) fn granted_and_refused(&self) -> (u64, u64) {
        let books = lock(&self.books.0);
        (books.granted, books.refused)
    }
}

#[cfg(test)]
mod loom_models {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;

    /// loom replays each model, so the clock must stand still.
    const TICK: u64 = 1;

    fn ledger_with_calls(calls: usize) -> Arc<Ledger> {
        let ledger = Ledger::new(BudgetConfig::new().ratio(0.5).min_calls(0).window(Duration::MAX));
        (0..calls).for_each(|_| ledger.deposit(TICK));
        Arc::new(ledger)
    }

    fn spawn_withdrawal(ledger: &Arc<Ledger>) -> loom::thread::JoinHandle<bool> {
        let ledger = ledger.clone();
        loom::thread::spawn(move || ledger.withdraw())
    }

    #[test]
    fn racing_withdrawals_take_exactly_what_is_there() {
        loom::model(|| {
            let ledger = ledger_with_calls(4);
            let racers = [(); 3].map(|()| spawn_withdrawal(&ledger));
            assert_eq!(racers.map(|racer| racer.join().unwrap()).iter().filter(|granted| **granted).count(), 2);
            assert_eq!(ledger.granted_and_refused(), (2, 1));
        });
    }

    #[test]
    fn a_racing_deposit_is_neither_lost_nor_spent_twice() {
        loom::model(|| {
            let ledger = ledger_with_calls(2);
            let racers = [(); 2].map(|()| spawn_withdrawal(&ledger));
            ledger.deposit(TICK);
            for racer in racers {
                racer.join().unwrap();
            }
            while ledger.withdraw() {}
            assert_eq!(ledger.granted_and_refused().0, 2);
        });
    }
}
