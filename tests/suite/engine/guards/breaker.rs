//! Circuit breakers.

use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Barrier;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use futures::channel::oneshot;
use retry_runtime::BreakerState::{Closed, HalfOpen, Open};
use retry_runtime::events::{Event, Reason};
use retry_runtime::{Breaker, BreakerConfig, BreakerState, CircuitOpen, stats};
use support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Down,
    Mistake,
    Refused(Duration),
}

impl From<CircuitOpen> for Fault {
    fn from(open: CircuitOpen) -> Self {
        Self::Refused(open.retry_in())
    }
}

type Answer = Result<(), Fault>;
const SLOW: BreakerConfig = BreakerConfig::new().cooldown(secs(30));
const DOWN: Answer = Err(Fault::Down);

fn refused(seconds: u64) -> Answer {
    Err(Fault::Refused(secs(seconds)))
}

#[retry(max = 0, breaker = "db", on = Fault::Down)]
fn once(answer: Answer) -> Answer {
    answer
}

#[retry(max = 0, breaker = "db", key = key)]
fn keyed(key: &str, answer: Answer) -> Answer {
    answer
}

/// An attempt that has been admitted, and ends when it is told to.
struct InFlight(
    Pin<Box<dyn Future<Output = Answer> + Send>>,
    oneshot::Sender<Answer>,
);

impl InFlight {
    fn start() -> Result<Self, Fault> {
        #[retry(max = 0, breaker = "db", on = Fault::Down, keep(answer))]
        async fn call(mut answer: oneshot::Receiver<Answer>) -> Answer {
            (&mut answer).await.expect("the attempt panics")
        }
        let (sender, receiver) = oneshot::channel();
        let mut future = Box::pin(call(receiver));
        match poll_once(future.as_mut()) {
            Poll::Pending => Ok(Self(future, sender)),
            Poll::Ready(result) => Err(result.unwrap_err()),
        }
    }

    fn end(self, answer: Answer) {
        self.1.send(answer).unwrap();
        assert_eq!(self.0.now_or_never(), Some(answer));
    }
}

fn setup(config: BreakerConfig) -> (Sandbox, Breaker) {
    (
        Sandbox::enter(),
        Breaker::named("db").configure(config).clone(),
    )
}

fn half_open(config: BreakerConfig) -> (Sandbox, Breaker) {
    let (sandbox, breaker) = setup(config.failures(1));
    assert_eq!(once(DOWN), DOWN);
    sandbox.advance(secs(30));
    (sandbox, breaker)
}

fn default_with_probe_in_flight() -> (Sandbox, Breaker, InFlight) {
    let (sandbox, breaker) = setup(BreakerConfig::new());
    repeat(5, DOWN);
    sandbox.advance(ms(100));
    (sandbox, breaker, InFlight::start().unwrap())
}

fn repeat(times: usize, answer: Answer) {
    (0..times).for_each(|_| assert_eq!(once(answer), answer));
}

fn transitions(sandbox: &Sandbox) -> Vec<BreakerState> {
    let to = |event| {
        if let Event::Breaker { to, .. } = event {
            Some(to)
        } else {
            None
        }
    };
    sandbox.events().into_iter().filter_map(to).collect()
}

#[test]
fn by_default_it_opens_after_five_failures_in_a_row_and_closes_on_one_probe() {
    let (sandbox, breaker) = setup(SLOW);
    repeat(4, DOWN);
    repeat(1, Ok(()));
    repeat(5, DOWN);
    sandbox.advance(secs(29));
    assert_eq!((breaker.state(), once(Ok(()))), (Open, refused(1)));
    sandbox.advance(secs(1));
    // It reads half-open with no call made, and reading takes no slot.
    assert_eq!([breaker.state(), breaker.state()], [HalfOpen; 2]);
    repeat(1, Ok(()));
    assert_eq!(transitions(&sandbox), [Open, HalfOpen, Closed]);
}

#[test]
fn of_64_callers_after_the_cooldown_one_runs() {
    let (sandbox, _) = half_open(SLOW);
    let (start, handle) = (Barrier::new(64), sandbox.handle());
    let results: Vec<_> = std::thread::scope(|threads| {
        let call = || {
            let _inside = handle.enter();
            start.wait();
            InFlight::start()
        };
        let callers: Vec<_> = (0..64).map(|_| threads.spawn(call)).collect();
        callers
            .into_iter()
            .map(|caller| caller.join().unwrap())
            .collect()
    });
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
    assert_eq!(transitions(&sandbox), [Open, HalfOpen]);
}

#[test]
fn a_probe_that_is_dropped_panics_hangs_or_meets_a_mistake_does_not_leave_it_stuck() {
    let (sandbox, breaker) = half_open(SLOW);
    drop(InFlight::start().unwrap());

    let InFlight(mut panicking, sender) = InFlight::start().unwrap();
    drop(sender);
    assert!(std::panic::catch_unwind(AssertUnwindSafe(|| poll_once(panicking.as_mut()))).is_err());

    let _hanging = InFlight::start().unwrap();
    sandbox.advance(secs(29));
    assert_eq!(once(Ok(())), refused(1));
    sandbox.advance(secs(1));
    InFlight::start().unwrap().end(Err(Fault::Mistake));
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn by_default_a_probe_that_hangs_delays_the_recovery_by_a_second() {
    let (sandbox, breaker, hanging) = default_with_probe_in_flight();
    sandbox.advance(ms(999));
    assert_eq!(once(Ok(())), Err(Fault::Refused(ms(1))));
    sandbox.advance(ms(1));
    assert_eq!(once(Ok(())), Ok(()));
    hanging.end(DOWN);
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn a_slow_probe_closes_it_though_a_later_one_has_failed() {
    let (sandbox, breaker, slow) = default_with_probe_in_flight();
    sandbox.advance(secs(20));
    repeat(1, DOWN);
    assert_eq!(breaker.state(), Open);
    slow.end(Ok(()));
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn a_probe_of_an_earlier_outage_does_not_close_it() {
    let (sandbox, breaker, slow) = default_with_probe_in_flight();
    sandbox.advance(secs(1));
    repeat(1, Ok(()));
    repeat(5, DOWN);
    slow.end(Ok(()));
    assert_eq!(breaker.state(), Open);
}

#[test]
fn stale_results_change_nothing() {
    let (sandbox, breaker) = setup(SLOW.failures(2));
    let [early_success, late_success, late_failure] = [(); 3].map(|()| InFlight::start().unwrap());
    for attempt in [(); 5].map(|()| InFlight::start().unwrap()) {
        sandbox.advance(secs(1));
        attempt.end(DOWN);
    }
    early_success.end(Ok(()));
    assert_eq!(
        (transitions(&sandbox), once(Ok(()))),
        (vec![Open], refused(27))
    );

    sandbox.advance(secs(27));
    let probe = InFlight::start().unwrap();
    late_success.end(Ok(()));
    assert_eq!(breaker.state(), HalfOpen);
    probe.end(Ok(()));
    late_failure.end(DOWN);
    repeat(1, DOWN);
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn permanent_errors_and_rejected_values_count_as_successes() {
    #[retry(max = 20, breaker = "db", until = |_| false)]
    fn never_satisfied() -> Option<()> {
        Some(())
    }
    let (_sandbox, breaker) = setup(SLOW.failures(5).failure_rate(0.5));
    repeat(100, Err(Fault::Mistake));
    repeat(4, DOWN);
    never_satisfied();
    repeat(4, DOWN);
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn the_window_slides() {
    let (sandbox, breaker) = setup(SLOW.failure_rate(0.5));
    repeat(100_000, Ok(()));
    sandbox.advance(secs(30));
    // With only a rate set, failures in a row do not count.
    repeat(19, DOWN);
    assert_eq!(breaker.state(), Closed);
    // The success that completes `min_calls` checks the rate too.
    repeat(1, Ok(()));
    assert_eq!(breaker.state(), Open);
}

#[both]
async fn a_slow_attempt_counts_as_a_failure_and_still_returns() {
    #[retry(breaker = "db")]
    async fn take(sandbox: &Sandbox, time: Duration) -> Answer {
        sandbox.advance(time);
        Ok(())
    }
    let (sandbox, breaker) = setup(SLOW.failures(1).slow_call(secs(2)));
    assert_eq!(
        (take(&sandbox, secs(2)).await, breaker.state()),
        (Ok(()), Closed)
    );
    assert_eq!(
        (take(&sandbox, ms(2001)).await, breaker.state()),
        (Ok(()), Open)
    );
}

#[test]
fn the_cooldown_doubles_up_to_its_maximum_and_starts_over_on_closing() {
    let (sandbox, _) = half_open(SLOW.max_cooldown(secs(200)));
    for cooldown in [60, 120, 200, 200] {
        assert_eq!((once(DOWN), once(DOWN)), (DOWN, refused(cooldown)));
        sandbox.advance(secs(cooldown));
    }
    assert_eq!(
        (once(Ok(())), once(DOWN), once(DOWN)),
        (Ok(()), DOWN, refused(30))
    );
}

#[test]
fn probes_bound_what_is_in_flight_and_successes_close_it() {
    let (_sandbox, breaker) = half_open(SLOW.probes(2).successes(3));
    let probes = [(); 2].map(|()| InFlight::start().unwrap());
    assert!(InFlight::start().is_err());
    probes.into_iter().for_each(|probe| probe.end(Ok(())));
    assert_eq!(breaker.state(), HalfOpen);
    assert_eq!((once(Ok(())), breaker.state()), (Ok(()), Closed));
}

#[both]
async fn the_layers_do_not_fight() {
    #[retry(attempts = 5, breaker = "db", budget = "db")]
    async fn call(flaky: &Flaky) -> std::io::Result<u32> {
        flaky.call()
    }
    let ((sandbox, _), flaky) = (setup(SLOW.failures(2)), Flaky::dead());
    assert_eq!(call(&flaky).await.unwrap_err().to_string(), "2");
    let refusal = call(&flaky).await.unwrap_err();
    assert_eq!(
        refusal
            .get_ref()
            .unwrap()
            .downcast_ref::<CircuitOpen>()
            .unwrap()
            .name(),
        "db"
    );
    assert_eq!(
        (
            flaky.runs(),
            sandbox.waits().len(),
            stats::snapshot().budgets[0].granted
        ),
        (2, 1, 1)
    );
    assert_eq!(reasons(&sandbox), [Reason::BreakerOpen, Reason::Rejected]);
}

#[both]
async fn opening_during_a_wait_refuses_the_next_attempt() {
    #[retry(breaker = breaker, on_retry = |_, _| breaker.force_open(), open_error = |open| open.to_string())]
    async fn call(breaker: &Breaker) -> Result<(), String> {
        Err("down".into())
    }
    let (sandbox, handle) = (Sandbox::enter(), Breaker::new("own", BreakerConfig::new()));
    assert_eq!(
        call(&handle).await.unwrap_err(),
        "circuit breaker `own` is open; the last failure was: down"
    );
    assert!(matches!(
        sandbox.events().pop(),
        Some(Event::End {
            reason: Reason::Rejected,
            attempts: 1,
            ..
        })
    ));
    assert!(Breaker::all().is_empty());
}

#[test]
fn force_open_holds_for_every_key_until_reset() {
    let (sandbox, breaker) = setup(SLOW);
    breaker.force_open();
    sandbox.advance(secs(86_400));
    assert_eq!(
        (breaker.state(), once(Ok(())), keyed("a", Ok(()))),
        (Open, refused(30), refused(30))
    );
    breaker.reset();
    assert_eq!(
        (once(Ok(())), keyed("a", Ok(())), transitions(&sandbox)),
        (Ok(()), Ok(()), vec![Open, Closed])
    );
}

#[test]
fn force_closed_admits_everything_for_every_key_until_reset() {
    let (sandbox, breaker) = setup(SLOW.failures(1).slow_call(ms(1)));
    let from_before = InFlight::start().unwrap();
    assert_eq!((once(DOWN), keyed("a", DOWN)), (DOWN, DOWN));
    breaker.force_closed();
    from_before.end(DOWN);
    (0..100).for_each(|_| assert_eq!((once(DOWN), keyed("a", DOWN)), (DOWN, DOWN)));
    assert_eq!((breaker.state(), breaker.state_of("a")), (Closed, Closed));
    assert_eq!(
        stats::snapshot().breakers[0].failures_in_a_row,
        200,
        "whoever forced it can still see the failures"
    );
    let from_meanwhile = InFlight::start().unwrap();
    breaker.reset();
    from_meanwhile.end(DOWN);
    assert_eq!((once(DOWN), once(DOWN)), (DOWN, refused(30)));
    assert_eq!(transitions(&sandbox), [Open, Open, Closed, Open]);
}

#[test]
fn sequence_puts_the_changes_of_racing_threads_in_order() {
    let (sandbox, breaker) = setup(SLOW);
    let handle = sandbox.handle();
    std::thread::scope(|threads| {
        for force in [
            Breaker::force_open,
            Breaker::force_closed,
            Breaker::force_open,
            Breaker::reset,
        ] {
            let (handle, breaker) = (&handle, &breaker);
            threads.spawn(move || {
                let _inside = handle.enter();
                (0..500).for_each(|_| (force(breaker), std::thread::yield_now()).0);
            });
        }
    });
    let change = |event| {
        if let Event::Breaker {
            from, to, sequence, ..
        } = event
        {
            Some((sequence, from, to))
        } else {
            None
        }
    };
    let mut changes: Vec<_> = sandbox.events().into_iter().filter_map(change).collect();
    changes.sort_by_key(|change| change.0);
    assert!(
        changes
            .iter()
            .map(|change| change.0)
            .eq(1..=changes.len() as u64)
    );
    assert!(changes.windows(2).all(|pair| pair[0].2 == pair[1].1));
    assert_eq!(changes.last().unwrap().2, breaker.state());
}

#[test]
fn an_opening_or_a_probe_that_lies_in_the_future_has_expired() {
    #[retry(max = 0, breaker = breaker)]
    async fn call(breaker: &Breaker, takes: Duration, answer: Answer) -> Answer {
        tokio::time::sleep(takes).await;
        answer
    }
    let paused = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap()
    };
    let breaker = Breaker::new("shared by two tests", BreakerConfig::new().failures(1));
    let (first, second) = (paused(), paused());
    assert_eq!(first.block_on(call(&breaker, secs(86_400), DOWN)), DOWN);
    assert_eq!(
        (first.block_on(async { breaker.state() }), breaker.state()),
        (Open, HalfOpen)
    );

    let mut hanging = Box::pin(call(&breaker, secs(999), DOWN));
    first.block_on(async {
        tokio::time::sleep(secs(30)).await;
        assert!(poll_once(hanging.as_mut()).is_pending());
    });
    assert_eq!(
        (
            second.block_on(call(&breaker, ms(1), Ok(()))),
            breaker.state()
        ),
        (Ok(()), Closed)
    );
}

#[test]
fn a_stale_result_changes_nothing_for_a_key_either() {
    #[retry(max = 0, breaker = "db", key = "a")]
    fn slow_failure(meanwhile: impl Fn()) -> Answer {
        meanwhile();
        DOWN
    }
    let (sandbox, breaker) = setup(SLOW.failures(1));
    assert_eq!(
        (slow_failure(|| breaker.reset()), breaker.state_of("a")),
        (DOWN, Closed)
    );
    let opens_and_closes = || {
        assert_eq!(
            (
                keyed("a", DOWN),
                sandbox.advance(secs(30)),
                keyed("a", Ok(()))
            ),
            (DOWN, (), Ok(()))
        )
    };
    assert_eq!(
        (slow_failure(opens_and_closes), breaker.state_of("a")),
        (DOWN, Closed)
    );
}

#[test]
fn configure_takes_effect_at_once_and_keeps_the_state() {
    let (_sandbox, breaker) = setup(SLOW);
    repeat(2, DOWN);
    breaker.configure(BreakerConfig::new().failures(3));
    repeat(1, DOWN);
    breaker.configure(BreakerConfig::new().cooldown(secs(5)));
    assert_eq!(once(Ok(())), refused(5));
}

#[test]
fn each_key_has_its_own_state_and_the_longest_unused_go_first_closed_before_open() {
    let (_sandbox, breaker) = setup(SLOW.failures(2).max_keys(3));
    for key in ["open", "open", "evicted", "kept", "new"] {
        assert_eq!(keyed(key, DOWN), DOWN);
    }
    assert_eq!((keyed("kept", DOWN), keyed("evicted", DOWN)), (DOWN, DOWN));
    assert_eq!(
        ["open", "kept", "evicted"].map(|key| breaker.state_of(key)),
        [Open, Open, Closed]
    );
    assert_eq!(breaker.state(), Closed);

    assert_eq!(
        (
            keyed("evicted", DOWN),
            keyed("open", DOWN),
            keyed("newest", DOWN)
        ),
        (DOWN, refused(30), DOWN)
    );
    assert_eq!(
        ["open", "kept", "evicted"].map(|key| breaker.state_of(key)),
        [Open, Closed, Open]
    );
    breaker.reset();
    assert_eq!(breaker.state_of(String::from("open")), Closed);
}

#[test]
fn bad_settings_are_clamped() {
    let new = BreakerConfig::new();
    assert_eq!(new.failure_rate(f64::NAN), new.failure_rate(0.5));
    assert_eq!(new.failure_rate(-1.0), new.failure_rate(0.000_001));
    let (zero, longest) = (Duration::ZERO, Duration::MAX);
    for (time, clamped) in [(zero, ms(1)), (longest, secs(30 * 86_400))] {
        let counts = new
            .failure_rate(7.0)
            .min_calls(0)
            .probes(0)
            .successes(0)
            .max_keys(0);
        let (sandbox, breaker) = setup(
            counts
                .window(time)
                .slow_call(time)
                .cooldown(time)
                .max_cooldown(time),
        );
        assert_eq!(
            (once(DOWN), keyed("a", DOWN), once(DOWN)),
            (DOWN, DOWN, Err(Fault::Refused(clamped)))
        );
        sandbox.advance(longest);
        assert_eq!((once(Ok(())), breaker.state()), (Ok(()), Closed));
    }
}

/// The documented rules, with none of the machinery.
#[derive(Default)]
struct Model {
    now: u64,
    era: u32,
    /// The time and whether it failed, for each attempt since closing.
    history: Vec<(u64, bool)>,
    /// The end and the length of the cooldown.
    open: Option<(u64, u64)>,
    probes: Vec<(usize, u64)>,
    successes: u32,
}

impl Model {
    const CONFIG: BreakerConfig = BreakerConfig::new()
        .failures(4)
        .failure_rate(0.6)
        .min_calls(6)
        .window(secs(10))
        .cooldown(secs(3))
        .max_cooldown(secs(10))
        .probes(2)
        .successes(3);

    fn state(&self) -> BreakerState {
        self.open.map_or(
            Closed,
            |(until, _)| if self.now < until { Open } else { HalfOpen },
        )
    }

    fn enter(&mut self, cooldown: Option<u64>) {
        *self = Self {
            now: self.now,
            era: self.era + 1,
            open: cooldown.map(|c| (self.now + c, c)),
            ..Self::default()
        };
    }

    fn admit(&mut self, id: usize) -> Option<u32> {
        let Some((until, cooldown)) = self.open else {
            return Some(self.era);
        };
        self.probes
            .retain(|(_, started)| self.now - started < cooldown);
        (self.now >= until && self.probes.len() < 2).then(|| {
            self.probes.push((id, self.now));
            self.era
        })
    }

    fn end(&mut self, id: usize, era: u32, failed: Option<bool>) {
        self.probes.retain(|(probe, _)| *probe != id);
        let Some(failed) = failed.filter(|_| era == self.era) else {
            return;
        };
        match self.open {
            Some((_, cooldown)) if failed => self.enter(Some((cooldown * 2).min(10))),
            Some(_) if self.successes == 2 => self.enter(None),
            Some(_) => self.successes += 1,
            None => {
                self.history.push((self.now, failed));
                let recent: Vec<_> = self
                    .history
                    .iter()
                    .filter(|(time, _)| self.now - time < 10)
                    .collect();
                let failures = recent.iter().filter(|(_, failed)| *failed).count();
                let in_a_row = self
                    .history
                    .iter()
                    .rev()
                    .take_while(|(_, failed)| *failed)
                    .count();
                if in_a_row >= 4 || (recent.len() >= 6 && failures * 10 >= recent.len() * 6) {
                    self.enter(Some(3));
                }
            }
        }
    }
}

#[test]
fn it_agrees_with_a_plain_model_under_random_calls_drops_and_clock_moves() {
    let mut seen = std::collections::HashSet::new();
    for seed in 0..200 {
        let ((sandbox, breaker), mut model, mut rng) =
            (setup(Model::CONFIG), Model::default(), rng(seed));
        let mut in_flight = Vec::new();
        for step in 0..400 {
            match rng.random_range(0..10) {
                0 => {
                    let seconds = rng.random_range(0..5);
                    model.now += seconds;
                    sandbox.advance(secs(seconds));
                }
                1..5 => {
                    let (real, expected) = (InFlight::start().ok(), model.admit(step));
                    assert_eq!(
                        real.is_some(),
                        expected.is_some(),
                        "seed {seed}, step {step}"
                    );
                    in_flight.extend(
                        real.zip(expected)
                            .map(|(attempt, era)| (attempt, step, era)),
                    );
                }
                _ if in_flight.is_empty() => {}
                _ => {
                    let (attempt, id, era) =
                        in_flight.swap_remove(rng.random_range(0..in_flight.len()));
                    let answer = pick(
                        &mut rng,
                        &[
                            None,
                            Some(DOWN),
                            Some(DOWN),
                            Some(Ok(())),
                            Some(Err(Fault::Mistake)),
                        ],
                    );
                    model.end(id, era, answer.map(|answer| answer == DOWN));
                    if let Some(answer) = answer {
                        attempt.end(answer);
                    }
                }
            }
            assert_eq!(breaker.state(), model.state(), "seed {seed}, step {step}");
        }
        seen.extend(transitions(&sandbox));
    }
    assert_eq!(seen.len(), 3);
}
