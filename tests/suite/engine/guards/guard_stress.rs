//! 10,000 tasks through one breaker and one budget, with random cancellation and panics.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use retry_runtime::events::Reason;
use retry_runtime::{Breaker, BreakerConfig, BreakerState, stats};
use support::*;

const TASKS: u64 = 10_000;
const PROBES: usize = 3;
static CALLS: AtomicU64 = AtomicU64::new(0);
static ATTEMPTS: AtomicU64 = AtomicU64::new(0);

#[retry(base = "1ms", breaker = "db", budget = "db")]
async fn call(rng: &mut Rng) -> Option<()> {
    ATTEMPTS.fetch_add(1, SeqCst);
    for _ in 0..rng.random_range(0..4) {
        tokio::task::yield_now().await;
    }
    match rng.random_range(0..20) {
        // Skips the panic hook, which would print thousands of lines.
        0 => std::panic::resume_unwind(Box::new(())),
        1..10 => None,
        _ => Some(()),
    }
}

async fn call_and_maybe_cancel(seed: u64) {
    let mut rng = rng(seed);
    tokio::time::sleep(ms(rng.random_range(0..500))).await;
    let mut polls_left = pick(&mut rng, &[1, 2, 3, u32::MAX, u32::MAX]);
    let mut future = Box::pin(call(&mut rng));
    CALLS.fetch_add(1, SeqCst);
    let limited = std::future::poll_fn(|cx| {
        polls_left -= 1;
        let done = future.as_mut().poll(cx).is_ready() || polls_left == 0;
        if done {
            std::task::Poll::Ready(())
        } else {
            std::task::Poll::Pending
        }
    });
    limited.await;
}

#[alone]
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_probe_slot_is_lost_and_the_counts_add_up() {
    #[retry(max = 0, breaker = "db")]
    async fn probe(answer: Option<Option<()>>) -> Option<()> {
        if let Some(answer) = answer {
            answer
        } else {
            std::future::pending().await
        }
    }
    stats::enable();
    let breaker = Breaker::named("db");
    // It never closes, so most of the run is spent on probe slots.
    let config = BreakerConfig::new()
        .failures(3)
        .probes(PROBES as u32)
        .successes(u32::MAX);
    breaker.configure(config.cooldown(ms(1)));
    let tasks: Vec<_> = (0..TASKS)
        .map(|seed| tokio::spawn(call_and_maybe_cancel(seed)))
        .collect();
    let panics = futures::future::join_all(tasks)
        .await
        .iter()
        .filter(|task| task.is_err())
        .count() as u64;

    let snapshot = stats::snapshot();
    let figures = snapshot
        .function("suite::engine::guards::guard_stress::call")
        .unwrap();
    assert_eq!(
        (figures.calls, CALLS.load(SeqCst), figures.attempts),
        (TASKS, TASKS, ATTEMPTS.load(SeqCst))
    );
    assert_eq!(figures.failures[&Reason::Panicked], panics);
    assert!(figures.failures[&Reason::Cancelled] > 0 && figures.failures[&Reason::Rejected] > 0);
    assert_eq!(
        snapshot.budgets[0].refused,
        figures.failures.get(&Reason::Budget).copied().unwrap_or(0)
    );

    tokio::time::sleep(ms(5)).await;
    probe(Some(Some(()))).await.unwrap();
    // From here on, a slot that was lost would not come back by age.
    breaker.configure(config.cooldown(secs(3600)));
    assert_eq!(breaker.state(), BreakerState::HalfOpen);
    let mut probes: Vec<_> = (0..=PROBES).map(|_| Box::pin(probe(None))).collect();
    assert_eq!(
        probes
            .iter_mut()
            .map(|probe| poll_once(probe.as_mut()))
            .filter(|poll| poll.is_pending())
            .count(),
        PROBES
    );
}

/// On a clock that stands still no slot expires, so a single lost one shows.
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_probe_slot_is_lost_while_the_clock_stands_still() {
    #[retry(max = 0, breaker = "db")]
    async fn probe(yields: u32, ending: u32) -> Option<()> {
        for _ in 0..yields {
            tokio::task::yield_now().await;
        }
        match ending {
            0 => std::panic::resume_unwind(Box::new(())),
            1 => std::future::pending().await,
            2 => Some(()),
            _ => None,
        }
    }
    let sandbox = Sandbox::enter();
    Breaker::named("db").configure(
        BreakerConfig::new()
            .failures(1)
            .probes(PROBES as u32)
            .successes(u32::MAX),
    );
    probe(0, 3).await;
    sandbox.advance(secs(30));
    let mut rng = rng(1);
    for _ in 0..TASKS / 10 {
        let mut spawn = || {
            tokio::spawn(
                sandbox
                    .handle()
                    .scope(probe(rng.random_range(0..3), rng.random_range(0..3))),
            )
        };
        let tasks = [(); 10].map(|()| spawn());
        tokio::task::yield_now().await;
        for task in tasks {
            task.abort();
            let _ = task.await;
        }
    }
    let mut probes: Vec<_> = (0..=PROBES).map(|_| Box::pin(probe(0, 1))).collect();
    assert_eq!(
        probes
            .iter_mut()
            .map(|probe| poll_once(probe.as_mut()))
            .filter(|poll| poll.is_pending())
            .count(),
        PROBES
    );
}
