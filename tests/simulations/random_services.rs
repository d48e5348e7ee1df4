//! Each guard with its default settings, against no guard, in front of services that are drawn at
//! random.
//!
//! `cargo test --release --test simulations a_thousand_draws -- --ignored --nocapture` reports the
//! worst of 1,000.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, BreakerConfig, Budget, BudgetConfig, Limiter, LimiterConfig};
use support::*;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};

const RUN: Duration = secs(90);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Guard {
    None,
    Limiter,
    Breaker,
    Budget,
    Hedge,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Status(u16),
    Hinted(u16, u64),
    Reset,
    Hang,
}

/// What a service does with more than it can take.
#[derive(Clone, Copy, Debug)]
enum Excess {
    /// And it finishes abandoned work too.
    Queues,
    Sheds(Fault),
    /// It counts the requests of each second.
    Meters(Fault),
}

/// How a share of the calls differs from the rest, behind the same guard.
#[derive(Clone, Copy, Debug)]
enum Minority {
    /// Their endpoint always fails so.
    Broken(Fault),
    /// Their endpoint takes this many times as long, outside the service's workers.
    Slow(f64),
    /// They are one tenant's, and come in bursts. Its own quota lets half of them through.
    Tenant { burst: u32, fault: Fault },
}

/// Counts the requests of each second.
#[derive(Default)]
struct Meter(Cell<(u64, f64)>);

impl Meter {
    fn admits(&self, now: Duration, each_second: f64) -> bool {
        let (second, used) = self.0.get();
        let used = if second == now.as_secs() { used } else { 0.0 };
        self.0.set((now.as_secs(), used + 1.0));
        used < each_second
    }
}

#[derive(Clone, Debug)]
struct Draw {
    calls_a_second: f64,
    /// As a share of the capacity.
    load: f64,
    median: Duration,
    spread: f64,
    excess: Excess,
    outage: (Range<Duration>, Fault),
    /// The share of requests that fail whatever the load.
    partial: (f64, Fault),
    timeout: Duration,
    /// Whether callers drop their calls, in place of a `deadline`.
    callers_drop: bool,
    clients: usize,
    /// With its share of the calls.
    minority: Option<(f64, Minority)>,
}

fn log_uniform(rng: &mut Rng, range: Range<f64>) -> f64 {
    rng.random_range(range.start.ln()..range.end.ln()).exp()
}

impl Draw {
    fn new(rng: &mut Rng) -> Self {
        let refusals = [
            Fault::Status(503),
            Fault::Status(429),
            Fault::Hinted(429, 1),
            Fault::Hinted(503, 2),
        ];
        let faults = [
            Fault::Status(503),
            Fault::Hinted(503, 5),
            Fault::Reset,
            Fault::Hang,
        ];
        let median = Duration::from_secs_f64(log_uniform(rng, 0.01..1.0));
        let excess = [
            Excess::Queues,
            Excess::Sheds(pick(rng, &refusals)),
            Excess::Meters(pick(rng, &refusals[1..3])),
        ];
        let outage = if rng.random_bool(0.5) {
            log_uniform(rng, 0.2..10.0)
        } else {
            0.0
        };
        let partial = if rng.random_bool(0.5) {
            log_uniform(rng, 0.001..0.4)
        } else {
            0.0
        };
        Self {
            calls_a_second: log_uniform(rng, 10.0..200.0),
            load: log_uniform(rng, 0.1..2.5),
            median,
            spread: rng.random_range(0.0..0.8),
            excess: pick(rng, &excess),
            outage: (
                secs(30)..secs(30) + Duration::from_secs_f64(outage),
                pick(rng, &faults),
            ),
            partial: (partial, pick(rng, &faults)),
            timeout: median
                .mul_f64(log_uniform(rng, 3.0..30.0))
                .clamp(ms(500), secs(10)),
            callers_drop: rng.random_bool(0.25),
            clients: pick(rng, &[1, 1, 2, 8]),
            minority: rng.random_bool(0.5).then(|| Self::minority(rng)),
        }
    }

    fn minority(rng: &mut Rng) -> (f64, Minority) {
        let throttled = [
            Fault::Status(429),
            Fault::Hinted(429, 1),
            Fault::Hinted(429, 10),
        ];
        let kinds = [
            Minority::Broken(pick(rng, &throttled)),
            Minority::Broken(pick(rng, &[Fault::Status(503), Fault::Hang])),
            Minority::Slow(log_uniform(rng, 2.0..10.0)),
            Minority::Tenant {
                burst: log_uniform(rng, 1.0..100.0) as u32,
                fault: pick(rng, &throttled),
            },
        ];
        (log_uniform(rng, 0.02..0.3), pick(rng, &kinds))
    }

    /// For each arrival of the majority: how many calls of the minority come with it.
    fn minority_calls(&self, rng: &mut Rng) -> u32 {
        let Some((share, minority)) = self.minority else {
            return 0;
        };
        let burst = match minority {
            Minority::Tenant { burst, .. } => burst,
            _ => 1,
        };
        burst * u32::from(rng.random_bool(share / (1.0 - share) / f64::from(burst)))
    }

    fn minority_share(&self) -> f64 {
        self.minority.map_or(0.0, |(share, _)| share)
    }

    fn capacity(&self) -> f64 {
        self.calls_a_second / self.load
    }

    fn workers(&self) -> usize {
        (self.capacity() * self.median.as_secs_f64() * (self.spread.powi(2) / 2.0).exp()).ceil()
            as usize
    }

    /// The calls that succeed, in per cent.
    fn run(&self, guard: Guard, seed: u64) -> f64 {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap();
        LocalSet::new().block_on(&runtime, async {
            let (service, mut arrivals) = (Rc::new(Service::new(self.clone(), seed)), rng(!seed));
            let clients = Vec::from_iter(
                (0..self.clients).map(|number| Rc::new(Client::new(guard, seed, number))),
            );
            let (mut calls, mut time) = (JoinSet::new(), Duration::ZERO);
            while time < RUN {
                sleep_until(service.start + time).await;
                for number in 0..=self.minority_calls(&mut arrivals) {
                    let client = clients[arrivals.random_range(0..clients.len())].clone();
                    let request = Request {
                        service: service.clone(),
                        is_of_minority: number > 0,
                    };
                    calls.spawn_local(client.succeeds(request, arrivals.random()));
                }
                let each_second = self.calls_a_second * (1.0 - self.minority_share());
                time +=
                    Duration::from_secs_f64(-(1.0 - arrivals.random::<f64>()).ln() / each_second);
            }
            let results = calls.join_all().await;
            100.0 * results.iter().filter(|is_ok| **is_ok).count() as f64 / results.len() as f64
        })
    }
}

struct Service {
    draw: Draw,
    start: Instant,
    rng: RefCell<Rng>,
    free_at: RefCell<BinaryHeap<Reverse<Duration>>>,
    meter: Meter,
    tenants_meter: Meter,
}

impl Service {
    fn new(draw: Draw, seed: u64) -> Self {
        let free_at = RefCell::new(vec![Reverse(Duration::ZERO); draw.workers()].into());
        Self {
            draw,
            start: Instant::now(),
            rng: rng(seed).into(),
            free_at,
            meter: Meter::default(),
            tenants_meter: Meter::default(),
        }
    }

    /// Gives the time of the answer.
    fn take(&self) -> Result<Duration, Fault> {
        let (draw, now, rng, mut free_at) = (
            &self.draw,
            self.start.elapsed(),
            &mut *self.rng.borrow_mut(),
            self.free_at.borrow_mut(),
        );
        let normal = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt()
            * rng.random_range(0.0..std::f64::consts::TAU).cos();
        let (work, Reverse(free)) = (
            draw.median.mul_f64((draw.spread * normal).exp()),
            *free_at.peek().unwrap(),
        );
        match draw.excess {
            _ if draw.outage.0.contains(&now) => Err(draw.outage.1),
            _ if rng.random_bool(draw.partial.0) => Err(draw.partial.1),
            Excess::Meters(_) if self.meter.admits(now, draw.capacity()) => Ok(now + work),
            Excess::Meters(fault) => Err(fault),
            Excess::Sheds(fault) if free > now => Err(fault),
            _ => {
                *free_at.peek_mut().unwrap() = Reverse(free.max(now) + work);
                Ok(free.max(now) + work)
            }
        }
    }

    fn take_from_minority(&self, share: f64, minority: Minority) -> Result<Duration, Fault> {
        let tenants_quota = share * self.draw.calls_a_second / 2.0;
        match minority {
            Minority::Broken(fault) => Err(fault),
            Minority::Slow(times) => Ok(self.take()? + self.draw.median.mul_f64(times - 1.0)),
            Minority::Tenant { fault, .. } => {
                if self
                    .tenants_meter
                    .admits(self.start.elapsed(), tenants_quota)
                {
                    self.take()
                } else {
                    Err(fault)
                }
            }
        }
    }
}

struct Request {
    service: Rc<Service>,
    is_of_minority: bool,
}

impl Request {
    async fn send(&self) -> io::Result<()> {
        let service = &self.service;
        let taken = match service.draw.minority.filter(|_| self.is_of_minority) {
            Some((share, minority)) => service.take_from_minority(share, minority),
            None => service.take(),
        };
        sleep_until(taken.map_or(Instant::now() + ms(2), |answered| service.start + answered))
            .await;
        match taken {
            Ok(_) => Ok(()),
            Err(Fault::Status(status)) => Err(HttpError::new(status).into()),
            Err(Fault::Hinted(status, seconds)) => Err(HttpError::new(status)
                .retry_after(seconds.to_string())
                .into()),
            Err(Fault::Reset) => Err(ErrorKind::ConnectionReset.into()),
            Err(Fault::Hang) => (sleep(RUN).await, Ok(())).1,
        }
    }
}

struct Client {
    limiter: Option<Limiter>,
    breaker: Option<Breaker>,
    budget: Option<Budget>,
    /// Hedges are counted by name.
    hedging_as: Option<&'static str>,
}

impl Client {
    fn new(guard: Guard, seed: u64, number: usize) -> Self {
        Self {
            limiter: (guard == Guard::Limiter).then(|| Limiter::new("api", LimiterConfig::new())),
            breaker: (guard == Guard::Breaker).then(|| Breaker::new("api", BreakerConfig::new())),
            budget: (guard == Guard::Budget).then(|| Budget::new("api", BudgetConfig::new())),
            hedging_as: (guard == Guard::Hedge)
                .then(|| &*format!("draw {seed}, client {number}").leak()),
        }
    }

    async fn succeeds(self: Rc<Self>, request: Request, seed: u64) -> bool {
        let draw = &request.service.draw;
        let (each, patience) = (draw.timeout, 3 * draw.timeout);
        let deadline = (!draw.callers_drop).then_some(patience);
        let call = async {
            match self.hedging_as {
                Some(name) => self.hedged(&request, name, each, deadline, seed).await,
                None => self.guarded(&request, each, deadline, seed).await,
            }
        };
        timeout(patience + ms(1), call)
            .await
            .is_ok_and(|result| result.is_ok())
    }

    #[retry(on = Transient, timeout = each, deadline = all, seed = seed, limiter = self.limiter, breaker = self.breaker, budget = self.budget)]
    async fn guarded(
        &self,
        request: &Request,
        each: Duration,
        all: Option<Duration>,
        seed: u64,
    ) -> io::Result<()> {
        request.send().await
    }

    #[retry(on = Transient, timeout = each, deadline = all, seed = seed, name = name, hedge = "p95")]
    async fn hedged(
        &self,
        request: &Request,
        name: &'static str,
        each: Duration,
        all: Option<Duration>,
        seed: u64,
    ) -> io::Result<()> {
        request.send().await
    }
}

/// Gives each guard's points over no guard, in each draw, worst first.
fn compare(seeds: Range<u64>) -> [(Guard, Vec<(f64, u64)>); 4] {
    let mut all = [Guard::Limiter, Guard::Breaker, Guard::Budget, Guard::Hedge]
        .map(|guard| (guard, Vec::new()));
    for seed in seeds {
        let draw = Draw::new(&mut rng(seed));
        let without = draw.run(Guard::None, seed);
        all.iter_mut()
            .for_each(|(guard, points)| points.push((draw.run(*guard, seed) - without, seed)));
    }
    for (guard, points) in &mut all {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let count = |range: Range<f64>| {
            points
                .iter()
                .filter(|(points, _)| range.contains(points))
                .count()
        };
        println!(
            "{guard:?}: {} draws lose over 5 points, and {} gain as much",
            count(-100.0..-5.0),
            count(5.0..101.0)
        );
        points.iter().take(5).for_each(|&(points, seed)| {
            println!("  {points:.1} in {seed}: {:.3?}", Draw::new(&mut rng(seed)))
        });
    }
    all
}

#[test]
fn no_guard_does_harm_in_a_few_draws() {
    for (guard, points) in compare(0..12) {
        assert!(points[0].0 > -5.0, "{guard:?}: {points:?}");
    }
}

/// The guards were tuned on the seeds from 1,000 to 2,000, and the breaker also on those from 5,000
/// to 6,000.
#[test]
#[ignore = "it takes minutes"]
fn a_thousand_draws() {
    for (guard, points) in compare(9_000..10_000) {
        let most_that_lose = match guard {
            Guard::Budget => 30,
            Guard::Breaker => 10,
            _ => 15,
        };
        assert!(points[most_that_lose].0 >= -5.0, "{guard:?}");
    }
}
