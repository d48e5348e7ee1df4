//! Every guard, in front of every kind of service, at three loads. `--nocapture` prints each
//! result.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::time::Duration;

use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{Budget, BudgetConfig};
use support::*;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{Instant, sleep};

const HOSTS: u32 = 4;
const COOLDOWN: Duration = secs(30);
const OUTAGE: std::ops::Range<Duration> = secs(5)..secs(40);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Guards {
    None,
    Breaker,
    Budget,
    Both,
    Keyed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// This share of attempts fails at random.
    Flaky(f64),
    /// One attempt in ten fails at once, and the rest take 200 ms.
    FailsFast,
    /// From 1 s to a little over the timeout.
    Slow,
    /// It refuses everything for one second in five.
    RateLimited,
    DownAndBack,
}

struct Service {
    kind: Kind,
    start: Instant,
    rng: RefCell<Rng>,
    requests_while_down: Cell<u32>,
}

impl Service {
    async fn request(&self) -> anyhow::Result<()> {
        let (arrived, chance) = (self.start.elapsed(), self.rng.borrow_mut().random::<f64>());
        let is_down = self.kind == Kind::DownAndBack && OUTAGE.contains(&arrived);
        self.requests_while_down
            .set(self.requests_while_down.get() + u32::from(is_down));
        let latency = match self.kind {
            Kind::Slow => secs(1).mul_f64(1.0 + 1.1 * chance),
            Kind::FailsFast if chance < 0.1 => {
                return Err(io::Error::from(ErrorKind::ConnectionRefused).into());
            }
            Kind::FailsFast => ms(200),
            _ => ms(20),
        };
        sleep(latency).await;
        match self.kind {
            Kind::Flaky(share) if chance < share => {
                Err(io::Error::from(ErrorKind::ConnectionReset).into())
            }
            Kind::RateLimited if arrived.as_secs() % 5 == 1 => {
                Err(HttpError::new(429).retry_after("1").into())
            }
            _ if is_down => Err(HttpError::new(503).into()),
            _ => Ok(()),
        }
    }
}

async fn succeeds(guards: Guards, service: &Service, host: u32) -> bool {
    macro_rules! with {
        ($host:ident; $($guards:tt)*) => {{
            #[retry(on = Transient, timeout = "2s", $($guards)*)]
            async fn call(service: &Service, $host: u32) -> anyhow::Result<()> {
                service.request().await
            }
            call(service, host).await.is_ok()
        }};
    }
    match guards {
        Guards::None => with!(_host;),
        Guards::Breaker => with!(_host; breaker = "api"),
        Guards::Budget => with!(_host; budget = "api"),
        Guards::Both => with!(_host; breaker = "api", budget = "api"),
        Guards::Keyed => with!(host; breaker = "api", key = host),
    }
}

struct Results {
    /// Whether each call succeeded, in the order of their starts.
    calls: Vec<bool>,
    requests_while_down: u32,
}

impl Results {
    fn percent_ok(&self) -> f64 {
        100.0 * self.calls.iter().filter(|ok| **ok).count() as f64 / self.calls.len() as f64
    }
}

/// A new breaker may take so flaky a service for down. This shows it 200 attempts, and waits out
/// any opening.
async fn warm_up(guards: Guards, service: &Service) {
    for index in 0..200 * HOSTS {
        while !succeeds(guards, service, index % HOSTS).await {
            sleep(secs(1)).await;
        }
    }
}

fn simulate(guards: Guards, kind: Kind, per_second: u32, budget: BudgetConfig) -> Results {
    let seconds = if kind == Kind::DownAndBack {
        75
    } else {
        (3_000 / per_second).max(8)
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let results = LocalSet::new().block_on(&runtime, async {
        let _sandbox = Sandbox::with_executor_clock();
        Budget::named("api").configure(budget);
        let (start, rng) = (Instant::now(), RefCell::new(rng(per_second.into())));
        let service = Rc::new(Service {
            kind,
            start,
            rng,
            requests_while_down: Cell::new(0),
        });
        if kind == Kind::Flaky(0.35) {
            warm_up(guards, &service).await;
        }
        let (mut tasks, mut calls) = (Vec::new(), Vec::new());
        for index in 0..seconds * per_second {
            let service = service.clone();
            tasks.push(spawn_local(async move {
                succeeds(guards, &service, index % HOSTS).await
            }));
            sleep(secs(1) / per_second).await;
        }
        for task in tasks {
            calls.push(task.await.unwrap());
        }
        Results {
            calls,
            requests_while_down: service.requests_while_down.get(),
        }
    });
    let (ok, while_down) = (results.percent_ok(), results.requests_while_down);
    println!(
        "{per_second}/s, {kind:?}, {guards:?}: {ok:.1}% succeed, {while_down} requests while down"
    );
    results
}

fn a_default_breaker_loses_at_most_a_point(per_second: u32) {
    for kind in [
        Kind::Flaky(0.0),
        Kind::Flaky(0.05),
        Kind::Flaky(0.2),
        Kind::Flaky(0.35),
        Kind::Slow,
        Kind::RateLimited,
    ] {
        let [none, breaker, keyed, budget, both] = [
            Guards::None,
            Guards::Breaker,
            Guards::Keyed,
            Guards::Budget,
            Guards::Both,
        ]
        .map(|guards| simulate(guards, kind, per_second, BudgetConfig::new()).percent_ok());
        assert!(
            breaker.min(keyed) >= none - 1.0 && both >= budget - 1.0,
            "{kind:?}"
        );
        if matches!(kind, Kind::Flaky(..0.1) | Kind::Slow) {
            assert!(
                budget >= none - 1.0,
                "{kind:?} needs fewer retries than the budget has"
            );
        }
    }
}

/// At the start, failures come back before any success can. The false alarm costs the calls of one
/// latency.
#[test]
fn a_busy_service_whose_failures_are_quicker_than_its_successes_stays_available() {
    for (per_second, guards) in [
        (100, Guards::Breaker),
        (1_000, Guards::Breaker),
        (1_000, Guards::Keyed),
    ] {
        let calls = simulate(guards, Kind::FailsFast, per_second, BudgetConfig::new()).calls;
        let failed_later = calls
            .iter()
            .skip(per_second as usize / 2)
            .filter(|ok| !**ok)
            .count();
        assert!(failed_later < calls.len() / 1_000, "{failed_later}");
    }
}

fn in_an_outage_each_guard_cuts_the_load_and_lets_the_service_come_back(per_second: u32) {
    let calls = f64::from(per_second) * (OUTAGE.end - OUTAGE.start).as_secs_f64();
    // Five failures and some twenty probes for each circuit, and what was in flight: up to four
    // attempts a call, for 20 ms.
    let by_breaker = |circuits: u32| f64::from(27 * circuits + per_second * 4 / 50);
    // What the calls before the outage earned is spent too. Below `min_calls` it grants everything.
    let by_budget = if per_second == 1 {
        4.0 * calls
    } else {
        1.2 * calls + f64::from(per_second) + 20.0
    };
    let expected = [
        (Guards::None, 3.9 * calls..=4.0 * calls),
        (Guards::Budget, 1.15 * calls..=by_budget),
        (Guards::Breaker, 5.0..=by_breaker(1)),
        (Guards::Both, 5.0..=by_breaker(1)),
        (Guards::Keyed, 5.0..=by_breaker(HOSTS)),
    ];
    for (guards, load) in expected {
        let results = simulate(guards, Kind::DownAndBack, per_second, BudgetConfig::new());
        assert!(
            load.contains(&results.requests_while_down.into()),
            "{guards:?}: not in {load:?}"
        );
        let recovered = (OUTAGE.end + COOLDOWN + secs(4)).as_secs() as usize * per_second as usize;
        assert!(
            results.calls[recovered..].iter().all(|ok| *ok),
            "{guards:?}"
        );
    }
}

macro_rules! loads {
    ($($load:ident = $per_second:literal),*) => {$(
        mod $load {
            #[test]
            fn a_default_breaker_loses_at_most_a_point() {
                super::a_default_breaker_loses_at_most_a_point($per_second);
            }

            #[test]
            fn in_an_outage_each_guard_cuts_the_load_and_lets_the_service_come_back() {
                super::in_an_outage_each_guard_cuts_the_load_and_lets_the_service_come_back($per_second);
            }
        }
    )*};
}
loads!(
    one_a_second = 1,
    a_hundred_a_second = 100,
    a_thousand_a_second = 1_000
);

#[test]
fn the_default_budget_covers_a_flaky_service_and_so_does_a_ratio_of_twice_its_failures() {
    for share in [0.2, 0.35] {
        let ok = |guards, budget| simulate(guards, Kind::Flaky(share), 100, budget).percent_ok();
        let (none, raised) = (
            ok(Guards::None, BudgetConfig::new()),
            BudgetConfig::new().ratio(2.0 * share),
        );
        assert!(ok(Guards::Budget, BudgetConfig::new()) >= none - 1.0);
        assert!(ok(Guards::Budget, raised) >= none - 1.0);
        assert!(ok(Guards::Budget, BudgetConfig::new().ratio(0.2)) < none - 1.0);
    }
}
