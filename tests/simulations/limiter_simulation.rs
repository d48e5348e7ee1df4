//! A default limiter in front of overloaded and healthy services, on tokio's paused clock.
//!
//! `cargo test --release --test simulations limiter_simulation -- --include-ignored --nocapture`
//! prints each result, also for a tenth and ten times the capacity, the latency and the load.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{Limiter, LimiterConfig, Verdict};
use support::*;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{Instant, sleep, sleep_until};

/// `None` is plain retries.
type Guard = Option<&'static str>;
const LIMITED: Guard = Some("api");

struct World {
    start: Instant,
    rng: RefCell<Rng>,
    requests: Cell<u32>,
    /// When each call began, when it ended, and whether it succeeded.
    calls: RefCell<Vec<(Duration, Duration, bool)>>,
}

impl World {
    fn run<F: Future<Output = ()>>(seed: u64, scenario: impl FnOnce(Rc<Self>) -> F) -> Rc<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap();
        runtime.block_on(async {
            let _sandbox = Sandbox::with_executor_clock();
            let (start, rng) = (Instant::now(), rng(seed).into());
            let (world, tasks) = (
                Rc::new(Self {
                    start,
                    rng,
                    requests: 0.into(),
                    calls: vec![].into(),
                }),
                LocalSet::new(),
            );
            tasks.run_until(scenario(world.clone())).await;
            tasks.await;
            world
        })
    }

    fn chance(&self) -> f64 {
        self.rng.borrow_mut().random()
    }

    /// Counts a request, and gives the time of its arrival.
    fn request(&self) -> Duration {
        self.requests.set(self.requests.get() + 1);
        self.start.elapsed()
    }

    async fn record(&self, call: impl Future<Output = anyhow::Result<()>>) {
        let began = self.start.elapsed();
        let is_ok = call.await.is_ok();
        self.calls
            .borrow_mut()
            .push((began, self.start.elapsed(), is_ok));
    }

    fn spawn(self: &Rc<Self>, call: impl Future<Output = anyhow::Result<()>> + 'static) {
        let world = self.clone();
        spawn_local(async move { world.record(call).await });
    }

    /// Calls `arrive` at random times.
    async fn arrivals(&self, each_second: f64, length: Duration, arrive: impl Fn()) {
        let mut time = Duration::ZERO;
        while time < length {
            if time > self.start.elapsed() {
                sleep_until(self.start + time).await;
            }
            arrive();
            time += Duration::from_secs_f64(-(1.0 - self.chance()).ln() / each_second);
        }
    }

    fn share_of_those_begun_in(&self, span: Range<Duration>) -> f64 {
        let calls = self.calls.borrow();
        let begun = calls.iter().filter(|(began, ..)| span.contains(began));
        begun.clone().filter(|(.., is_ok)| *is_ok).count() as f64 / begun.count() as f64
    }

    fn share(&self) -> f64 {
        self.share_of_those_begun_in(Duration::ZERO..Duration::MAX)
    }

    fn goodput(&self, span: Range<Duration>) -> f64 {
        let successes = self
            .calls
            .borrow()
            .iter()
            .filter(|(_, ended, is_ok)| *is_ok && span.contains(ended))
            .count();
        successes as f64 / (span.end - span.start).as_secs_f64()
    }

    fn mean_latency(&self) -> f64 {
        let calls = self.calls.borrow();
        calls
            .iter()
            .map(|(began, ended, _)| (*ended - *began).as_secs_f64())
            .sum::<f64>()
            / calls.len() as f64
    }

    fn end(&self) -> Duration {
        self.calls.borrow().last().unwrap().1
    }

    fn report(self: Rc<Self>, title: impl std::fmt::Debug) -> Rc<Self> {
        let (share, end, requests, calls) = (
            self.share(),
            self.end(),
            self.requests.get(),
            self.calls.borrow().len(),
        );
        println!(
            "{title:?}: {:.1}% of {calls} in {end:.1?} and {requests} requests",
            100.0 * share
        );
        self
    }
}

/// One queue, which never drops abandoned work.
#[derive(Clone, Copy, Debug)]
struct QueueingService {
    capacity: f64,
    latency: Duration,
    load: f64,
    /// For 10 s, from the tenth second.
    stalls: bool,
    /// The timeout is the client's own, and the attribute has none.
    client_times_out: bool,
}

const QUEUE: QueueingService = QueueingService {
    capacity: 300.0,
    latency: ms(20),
    load: 280.0,
    stalls: true,
    client_times_out: false,
};
const RUN: Duration = secs(60);

impl QueueingService {
    /// With a stall, the share of the calls after it that succeed; else goodput against what there
    /// is to be had.
    fn score(self, guard: Guard, seed: u64) -> f64 {
        let world = World::run(seed, async |world| {
            let free_at = Rc::new(Cell::new(Duration::ZERO));
            world
                .arrivals(self.load, RUN, || {
                    world.spawn(self.call(guard, world.clone(), free_at.clone()))
                })
                .await;
        });
        let score = match self.stalls {
            true => world.share_of_those_begun_in(secs(20)..RUN),
            false => world.goodput(Duration::ZERO..RUN) / self.capacity.min(self.load),
        };
        println!("{self:?} {guard:?}: {:.1}%", 100.0 * score);
        score
    }

    #[retry(max = 1, timeout = Some(secs(1)).filter(|_| !self.client_times_out), deadline = "3s", limiter = guard)]
    async fn call(
        self,
        guard: Guard,
        world: Rc<World>,
        free_at: Rc<Cell<Duration>>,
    ) -> anyhow::Result<()> {
        let mut begins = world.request().max(free_at.get());
        if self.stalls && (secs(10)..secs(20)).contains(&begins) {
            begins = secs(20);
        }
        free_at.set(begins + Duration::from_secs_f64(1.0 / self.capacity));
        let answer = sleep_until(world.start + free_at.get() + self.latency);
        Ok(tokio::time::timeout(if self.client_times_out { secs(1) } else { RUN }, answer).await?)
    }
}

#[test]
fn a_service_that_has_stalled_recovers() {
    assert!(QUEUE.score(None, 0) < 0.01);
    assert!((0..3).all(|seed| QUEUE.score(LIMITED, seed) >= 0.97));
}

#[test]
fn so_does_one_whose_latency_is_over_half_of_the_timeout() {
    assert!(
        QueueingService {
            latency: ms(600),
            ..QUEUE
        }
        .score(LIMITED, 0)
            > 0.6
    );
}

#[test]
fn an_overloaded_service_does_all_that_it_can() {
    assert!(
        QueueingService {
            load: 600.0,
            stalls: false,
            ..QUEUE
        }
        .score(None, 0)
            < 0.05
    );
    for load in [600.0, 1_500.0] {
        assert!(
            QueueingService {
                load,
                stalls: false,
                ..QUEUE
            }
            .score(LIMITED, 1)
                >= 0.95
        );
    }
}

#[test]
fn a_clients_own_timeout_serves_in_place_of_ours() {
    assert!(
        QueueingService {
            load: 600.0,
            stalls: false,
            client_times_out: true,
            ..QUEUE
        }
        .score(LIMITED, 1)
            >= 0.85
    );
}

/// A host that allows so many requests in each second. It says when to come back if `hints`.
#[derive(Clone, Copy, Debug)]
struct Quota {
    each_second: u32,
    latency: Duration,
    pages: u32,
    hints: bool,
}

const QUOTA: Quota = Quota {
    each_second: 40,
    latency: ms(50),
    pages: 200,
    hints: true,
};

impl Quota {
    fn fetch_all(self, config: LimiterConfig, deadline: Option<Duration>, seed: u64) -> Rc<World> {
        let run = World::run(seed, async |world| {
            Limiter::named("api").configure(config);
            let window = Rc::new(Cell::new((0, 0)));
            (0..self.pages)
                .for_each(|_| world.spawn(self.get(world.clone(), window.clone(), deadline)));
        });
        run.report(self)
    }

    #[retry(on = Transient, timeout = "2s", deadline = deadline, breaker = "api", budget = "api", limiter = "api")]
    async fn get(
        self,
        world: Rc<World>,
        window: Rc<Cell<(u64, u32)>>,
        deadline: Option<Duration>,
    ) -> anyhow::Result<()> {
        let second = world.request().as_secs();
        let count = if window.get().0 == second {
            window.get().1 + 1
        } else {
            1
        };
        window.set((second, count));
        sleep(self.latency.mul_f64(0.8 + 0.4 * world.chance())).await;
        let refusal = HttpError::new(429).retry_after(if self.hints { "1" } else { "" });
        if count > self.each_second {
            Err(refusal.into())
        } else {
            Ok(())
        }
    }
}

#[test]
fn every_page_comes_from_a_host_with_a_quota() {
    for seed in 0..20 {
        let world = QUOTA.fetch_all(LimiterConfig::new(), Some(secs(10)), seed);
        assert!(
            world.share() == 1.0
                && world.end() <= secs(6)
                && world.requests.get() <= 2 * QUOTA.pages
        );
    }
}

#[test]
fn at_a_rate_below_the_quota_none_is_refused() {
    let world = Quota {
        pages: 2_000,
        ..QUOTA
    }
    .fetch_all(LimiterConfig::new().rate(38, secs(1)), None, 0);
    assert!(world.share() == 1.0 && world.end() < secs(55) && world.requests.get() == 2_000);
}

/// It answers 503 above so many at a time, after this share of its latency.
#[derive(Clone, Copy, Debug)]
struct Workers {
    count: u32,
    latency: Duration,
    jobs: u32,
    refuses_after: f64,
}

const WORKERS: Workers = Workers {
    count: 8,
    latency: ms(100),
    jobs: 2_000,
    refuses_after: 0.0,
};

impl Workers {
    fn run_all(self, seed: u64) -> Rc<World> {
        let run = World::run(seed, async |world| {
            let busy = Rc::new(Cell::new(0));
            (0..self.jobs).for_each(|_| world.spawn(self.job(world.clone(), busy.clone())));
        });
        run.report(self)
    }

    #[retry(on = Transient, limiter = "api")]
    async fn job(self, world: Rc<World>, busy: Rc<Cell<u32>>) -> anyhow::Result<()> {
        world.request();
        if busy.get() == self.count {
            if self.refuses_after > 0.0 {
                sleep(self.latency.mul_f64(self.refuses_after)).await;
            }
            return Err(HttpError::new(503).into());
        }
        busy.set(busy.get() + 1);
        sleep(self.latency).await;
        busy.set(busy.get() - 1);
        Ok(())
    }
}

#[test]
fn a_batch_finds_the_concurrency_of_its_service() {
    for refuses_after in [0.0, 0.05, 1.0] {
        let world = Workers {
            refuses_after,
            ..WORKERS
        }
        .run_all(0);
        assert!(world.share() >= 0.99 && world.end() <= secs(40) && world.requests.get() <= 3_000);
    }
}

fn update_one_row(workers: u32, latency: Duration, seed: u64) -> Rc<World> {
    #[retry(max = 10, base = "5ms", limiter = "row", when = |_| Verdict::Conflict)]
    async fn update(world: &World, version: &Cell<u32>, latency: Duration) -> anyhow::Result<()> {
        let (read, _) = (version.get(), world.request());
        sleep(latency.mul_f64(1.0 + world.chance())).await;
        anyhow::ensure!(version.get() == read, "lost");
        version.set(read + 1);
        Ok(())
    }
    let run = World::run(seed, async |world| {
        let version = Rc::new(Cell::new(0));
        for (world, version) in (0..workers).map(|_| (world.clone(), version.clone())) {
            spawn_local(async move {
                for _ in 0..8 {
                    world.record(update(&world, &version, latency)).await;
                }
            });
        }
    });
    run.report(("one row", workers, latency))
}

#[test]
fn optimistic_updates_of_one_row_stop_trampling_each_other() {
    for seed in 0..5 {
        let world = update_one_row(256, ms(4), seed);
        assert!(world.share() >= 0.995 && world.requests.get() <= 3_500);
    }
}

/// It has room for any load. Its latency is lognormal, and its failures have nothing to do with the
/// load.
#[derive(Clone, Copy, Debug)]
struct Healthy {
    load: f64,
    median: Duration,
    resets: f64,
    unavailable: f64,
}

const HEALTHY: Healthy = Healthy {
    load: 500.0,
    median: ms(100),
    resets: 0.0,
    unavailable: 0.0,
};

impl Healthy {
    /// The points of success that the limiter loses against plain retries, and the ratio of the
    /// mean latencies.
    fn harm(self, seed: u64) -> (f64, f64) {
        let [plain, limited] = [None, LIMITED].map(|guard| {
            World::run(seed, async |world| {
                world
                    .arrivals(self.load, RUN, || {
                        world.spawn(self.call(guard, world.clone()))
                    })
                    .await;
            })
        });
        let harm = (
            100.0 * (plain.share() - limited.share()),
            limited.mean_latency() / plain.mean_latency(),
        );
        println!(
            "{self:?}: {:.1}% succeed; harm {harm:.2?}",
            100.0 * limited.share()
        );
        harm
    }

    #[retry(on = Transient, timeout = self.median * 20, deadline = self.median * 100, limiter = guard)]
    async fn call(self, guard: Guard, world: Rc<World>) -> anyhow::Result<()> {
        world.request();
        let normal = (-2.0 * (1.0 - world.chance()).ln()).sqrt()
            * (std::f64::consts::TAU * world.chance()).cos();
        let (latency, chance) = (self.median.mul_f64((0.5 * normal).exp()), world.chance());
        // A refusal comes sooner than an answer, which makes it look more common than it is.
        sleep(if chance < self.unavailable {
            latency / 20
        } else {
            latency
        })
        .await;
        match chance {
            _ if chance < self.unavailable => Err(HttpError::new(503).into()),
            _ if chance < self.resets => Err(io::Error::from(ErrorKind::ConnectionReset).into()),
            _ => Ok(()),
        }
    }
}

#[test]
fn a_healthy_service_with_unrelated_failures_takes_no_harm() {
    for service in [
        Healthy {
            resets: 0.3,
            ..HEALTHY
        },
        Healthy {
            unavailable: 0.1,
            ..HEALTHY
        },
    ] {
        let (points, latency) = service.harm(0);
        assert!(points < 1.0 && latency < 1.15);
    }
}

#[test]
fn refusals_that_no_cut_can_cure_stop_cutting() {
    assert!([0.25, 0.5].iter().all(|&unavailable| {
        Healthy {
            unavailable,
            ..HEALTHY
        }
        .harm(0)
        .0 < 1.0
    }));
}

#[test]
fn fifty_thousand_jobs_at_once_are_not_held_back_for_long() {
    #[retry(limiter = "api")]
    async fn job(world: Rc<World>) -> anyhow::Result<()> {
        HEALTHY.call(None, world.clone()).await
    }
    let world = World::run(0, async |world| {
        (0..50_000).for_each(|_| world.spawn(job(world.clone())))
    })
    .report("batch");
    assert!(world.share() == 1.0 && world.end() < secs(20));
}

#[test]
fn a_service_that_is_always_near_its_timeout_is_not_held_at_the_first_limit() {
    #[retry(timeout = "1s", limiter = "api")]
    async fn job(world: Rc<World>) -> anyhow::Result<()> {
        sleep(ms(800).mul_f64(0.9 + 0.2 * world.chance())).await;
        Ok(())
    }
    let world = World::run(0, async |world| {
        (0..5_000).for_each(|_| world.spawn(job(world.clone())))
    })
    .report("slow");
    assert!(world.end() < secs(60), "20 at a time take 200 s");
}

#[test]
#[ignore = "it takes minutes, unless built for release"]
fn at_a_tenth_and_at_ten_times_it_never_does_worse_than_plain_retries_in_overload() {
    for scale in [0.1, 10.0] {
        let times = |count: u32| (f64::from(count) * scale).ceil() as u32;
        for base in [
            QUEUE,
            QueueingService {
                load: 600.0,
                stalls: false,
                ..QUEUE
            },
        ] {
            for service in [
                QueueingService {
                    capacity: base.capacity * scale,
                    load: base.load * scale,
                    ..base
                },
                QueueingService {
                    capacity: base.capacity * scale,
                    ..base
                },
                QueueingService {
                    latency: base.latency.mul_f64(scale),
                    ..base
                },
                QueueingService {
                    load: base.load * scale,
                    ..base
                },
            ] {
                assert!(service.score(LIMITED, 0) > service.score(None, 0) - 0.01);
            }
        }
        for host in [
            Quota {
                each_second: times(40),
                pages: times(200),
                ..QUOTA
            },
            Quota {
                latency: QUOTA.latency.mul_f64(scale),
                ..QUOTA
            },
            Quota {
                pages: times(200),
                ..QUOTA
            },
            Quota {
                hints: false,
                latency: QUOTA.latency.mul_f64(scale),
                ..QUOTA
            },
        ] {
            host.fetch_all(LimiterConfig::new(), None, 0);
        }
        Workers {
            count: times(8),
            ..WORKERS
        }
        .run_all(0);
        Workers {
            latency: WORKERS.latency.mul_f64(scale),
            ..WORKERS
        }
        .run_all(0);
        Workers {
            jobs: times(2_000),
            ..WORKERS
        }
        .run_all(0);
        update_one_row(times(256), ms(4), 0);
        update_one_row(256, ms(4).mul_f64(scale), 0);
        for base in [
            Healthy {
                resets: 0.3,
                ..HEALTHY
            },
            Healthy {
                unavailable: 0.1,
                ..HEALTHY
            },
        ] {
            Healthy {
                load: base.load * scale,
                ..base
            }
            .harm(0);
            Healthy {
                median: base.median.mul_f64(scale),
                ..base
            }
            .harm(0);
        }
    }
    for unavailable in [0.15, 0.2, 0.25, 0.33, 0.5] {
        (0..3).for_each(|seed| {
            _ = Healthy {
                unavailable,
                ..HEALTHY
            }
            .harm(seed)
        });
    }
}
