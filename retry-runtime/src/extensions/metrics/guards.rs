//! The gauges of breakers and limiters. Several may have one name, so each gauge is of all those
//! that are alive.
//!
//! The sums are kept up even while the recorder cannot be called, and it is told of them at the
//! next change.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use ::metrics::{
    Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};

use super::labels::shared_label;
use crate::engine::events::guards::{BreakerState, BreakerView, LimiterGauges, QueueChange};
use crate::engine::scope::onlooker::Onlooker;
use crate::engine::sync::{ByName, contain_panic, lock};

pub(super) const LIMITER_PAUSES: &str = "retry_limiter_pauses_total";
const BREAKER_OPEN: &str = "retry_breaker_open";
const BREAKER_FAILURES: &str = "retry_breaker_consecutive_failures";
/// In the order of [`LimiterGauges`].
const LIMITER_GAUGES: [&str; 5] = [
    "retry_limiter_concurrency",
    "retry_limiter_in_flight",
    "retry_limiter_waiting",
    "retry_limiter_keys",
    "retry_limiter_lowered_keys",
];
const LIMITER_WAIT: &str = "retry_limiter_wait_duration_seconds";
const LIMITER_REFUSED: &str = "retry_limiter_refused_total";

static BREAKERS: ByName<Arc<Mutex<Namesakes>>> = ByName::new();
/// `None` until the recorder has been told of the name.
static LIMITERS: ByName<Arc<Mutex<Option<LimiterGauges>>>> = ByName::new();

thread_local! {
    /// Whether the recorder has itself called through a guard.
    static WAS_NESTED: Cell<bool> = const { Cell::new(false) };
}

/// How much of a breaker is open, and its failures in a row.
type Trouble = (u64, u64);

/// The breakers of one name that are in trouble.
#[derive(Default)]
struct Namesakes {
    by_id: BTreeMap<usize, Trouble>,
    open: u64,
    by_failures: BTreeSet<(u64, usize)>,
}

impl Namesakes {
    fn set(&mut self, id: usize, trouble: Trouble) {
        if let Some((open, failures)) = self.by_id.remove(&id) {
            self.open -= open;
            self.by_failures.remove(&(failures, id));
        }
        if trouble != (0, 0) {
            self.by_id.insert(id, trouble);
            self.open += trouble.0;
            self.by_failures.insert((trouble.1, id));
        }
    }

    fn total(&self) -> Trouble {
        (
            self.open,
            self.by_failures.last().map_or(0, |(failures, _)| *failures),
        )
    }
}

pub(super) fn describe() {
    describe_gauge!(
        BREAKER_OPEN,
        "1 if the breaker is open or half-open, plus the number of its keys that are"
    );
    describe_gauge!(
        BREAKER_FAILURES,
        "Failed attempts through the breaker since the last that succeeded"
    );
    describe_gauge!(
        LIMITER_GAUGES[0],
        "The limit for calls without a key; 0 if only a rate is set"
    );
    describe_gauge!(LIMITER_GAUGES[1], "Permits that are out");
    describe_gauge!(LIMITER_GAUGES[2], "Calls in the queue");
    describe_gauge!(LIMITER_GAUGES[3], "Keys that it remembers");
    describe_gauge!(
        LIMITER_GAUGES[4],
        "Keys whose limit is below the one that they started with"
    );
    describe_histogram!(
        LIMITER_WAIT,
        Unit::Seconds,
        "Time in the queue of each attempt that was admitted"
    );
    describe_counter!(LIMITER_REFUSED, "Calls that the limiter refused");
}

pub(crate) fn record_breaker(breaker: &dyn BreakerView) {
    let namesakes = BREAKERS.get_or_create(breaker.name(), Arc::default);
    let read = || {
        let stats = breaker.stats();
        (
            u64::from(stats.state != BreakerState::Closed) + stats.open_keys,
            stats.failures_in_a_row,
        )
    };
    set_latest(read, |trouble| lock(&namesakes).set(breaker.id(), trouble));
    show_breakers(breaker.name(), &namesakes);
}

/// A named one only ends with its sandbox, and a test may read the gauges after that.
pub(super) fn forget_breaker(name: &Arc<str>, id: usize, is_named: bool) {
    let namesakes = BREAKERS.get_or_create(name, Arc::default);
    let were_in_trouble = !lock(&namesakes).by_id.is_empty();
    lock(&namesakes).set(id, (0, 0));
    if were_in_trouble && !is_named {
        show_breakers(name, &namesakes);
    }
}

fn show_breakers(name: &Arc<str>, namesakes: &Mutex<Namesakes>) {
    let show = |(open, failures): Trouble| {
        gauge!(BREAKER_OPEN, "breaker" => shared_label(name)).set(open as f64);
        gauge!(BREAKER_FAILURES, "breaker" => shared_label(name)).set(failures as f64);
    };
    with_recorder(|| set_latest(|| lock(namesakes).total(), show));
}

pub(super) fn record_limiter(name: &Arc<str>, change: &QueueChange) {
    let sums = LIMITERS.get_or_create(name, Arc::default);
    let is_new = {
        let mut sums = lock(&sums);
        let before = sums.unwrap_or_default();
        sums.replace(std::array::from_fn(|at| before[at] + change.gauges[at]))
            .is_none()
    };
    let labels = [("limiter", shared_label(name))];
    with_recorder(|| {
        if is_new {
            counter!(LIMITER_PAUSES, &labels).increment(0);
        }
        if is_new || change.refused {
            counter!(LIMITER_REFUSED, &labels).increment(change.refused.into());
        }
        if let Some(waited) = change.waited {
            histogram!(LIMITER_WAIT, &labels).record(waited);
        }
        let show = |sums: LimiterGauges| {
            LIMITER_GAUGES
                .into_iter()
                .zip(sums)
                .for_each(|(gauge, sum)| gauge!(gauge, &labels).set(sum as f64));
        };
        set_latest(|| lock(&sums).unwrap_or_default(), show);
    });
}

fn with_recorder(show: impl FnOnce()) {
    if Onlooker::Recorder.enter(|| contain_panic(show)).is_none() {
        WAS_NESTED.set(true);
    }
}

/// Another thread's newer value may land between our read and our write, so this looks again. It
/// does not for a change that the write itself caused, as that would never end.
fn set_latest<T: Copy + PartialEq>(read: impl Fn() -> T, set: impl Fn(T)) {
    let mut value = read();
    loop {
        WAS_NESTED.set(false);
        set(value);
        if WAS_NESTED.get() || std::mem::replace(&mut value, read()) == value {
            break;
        }
    }
}
