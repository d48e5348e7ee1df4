//! The library's own receivers of events, which register themselves when they are switched on.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::Event;
use super::guards::{LimiterNews, WatchedBreaker};
use super::publish::HedgeOutcome;
use crate::platform::switches::Switch;
use crate::platform::sync::contain_panic;

/// An annotated function, as watchers know it.
pub(crate) struct Function {
    name: Name,
    pub(crate) is_logged: bool,
    pub(crate) has_fallback: bool,
    /// Where the statistics keep its counters, to spare each call a look-up by name.
    pub(crate) counters: OnceLock<Arc<dyn Any + Send + Sync>>,
}

pub(crate) enum Name {
    Given(&'static str),
    /// A block is named after the function around it: `module`, and what the path of an item inside it tells.
    Enclosing {
        module: &'static str,
        item: fn() -> &'static str,
        found: OnceLock<String>,
    },
}

impl Function {
    pub(crate) const fn new(name: Name) -> Self {
        Self { name, is_logged: true, has_fallback: false, counters: const { OnceLock::new() } }
    }

    pub(crate) fn name(&'static self) -> &'static str {
        match &self.name {
            Name::Given(name) => name,
            Name::Enclosing { module, item, found } => found.get_or_init(|| {
                let function = item().rsplit(':').skip(1).find(|part| !part.is_empty() && !part.starts_with('{'));
                let function = function.unwrap_or_default();
                format!("{module}::{}", function.trim_start_matches("r#"))
            }),
        }
    }
}

/// Takes an event, with the function and the breaker that it is about.
type Receive = fn(&Event, Option<&'static Function>, Option<&dyn WatchedBreaker>);

type ReceiveHedge = fn(&'static Function, HedgeOutcome);

/// Takes its name, its id, and whether it was in a registry.
type ForgetBreaker = fn(&Arc<str>, usize, bool);

pub(crate) struct Sink(OnceLock<(Receive, ReceiveHedge)>);

pub(crate) static STATISTICS: Sink = Sink(OnceLock::new());
pub(crate) static METRICS: Sink = Sink(OnceLock::new());
pub(crate) static LIMITER_METRICS: OnceLock<fn(&Arc<str>, &LimiterNews)> = OnceLock::new();
pub(crate) static BREAKER_DROPPED: OnceLock<ForgetBreaker> = OnceLock::new();

impl Sink {
    pub(crate) fn register(&self, receive: Receive, receive_hedge: ReceiveHedge) {
        self.0.get_or_init(|| (receive, receive_hedge));
        Switch::Sinks.set(true);
    }
}

fn registered() -> impl Iterator<Item = &'static (Receive, ReceiveHedge)> {
    [&STATISTICS, &METRICS].into_iter().filter_map(|sink| sink.0.get())
}

pub(super) fn hedge(function: &'static Function, outcome: HedgeOutcome) {
    registered().for_each(|(_, receive)| contain_panic(|| receive(function, outcome)));
}

pub(super) fn notify(event: &Event, function: Option<&'static Function>, breaker: Option<&dyn WatchedBreaker>) {
    for (receive, _) in registered() {
        contain_panic(|| receive(event, function, breaker));
    }
}

pub(crate) fn limiter(name: &Arc<str>, news: &LimiterNews) {
    LIMITER_METRICS.get().inspect(|receive| contain_panic(|| receive(name, news)));
}
