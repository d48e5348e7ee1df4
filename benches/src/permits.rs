//! One permit that nobody else wants, from each limiter.

use std::cell::RefCell;
use std::future::Ready;
use std::num::NonZeroU32;
use std::sync::{LazyLock, Once};
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use retry_runtime::{Limiter, LimiterConfig, retry};
use tokio::sync::Semaphore;
use tower::Layer;
use tower::util::{ServiceFn, service_fn};
use tower_resilience::adaptive::{AdaptiveLimiterLayer, AdaptiveService, Aimd};
use tower_resilience::bulkhead::{Bulkhead, BulkheadLayer};

use super::{Answer, Subject, bare_async, finish, through, work, work_async};

#[retry(limiter = "adaptive")]
async fn ours_adaptive(input: u64) -> Answer {
    work_async(input).await
}

#[retry(limiter = "with a rate")]
async fn ours_with_rate(input: u64) -> Answer {
    work_async(input).await
}

/// Neither rate is ever reached.
pub fn set_up() {
    static ONCE: Once = Once::new();
    let config = LimiterConfig::new()
        .adaptive(1, 1_000)
        .rate(1_000_000_000, Duration::from_secs(1))
        .burst(1_000_000_000);
    ONCE.call_once(|| _ = Limiter::named("with a rate").configure(config));
}

static GOVERNOR: LazyLock<DefaultDirectRateLimiter> = LazyLock::new(|| {
    RateLimiter::direct(Quota::per_second(NonZeroU32::new(1_000_000_000).unwrap()))
});

async fn semaphore(input: u64) -> Answer {
    static SEMAPHORE: Semaphore = Semaphore::const_new(20);
    let _permit = SEMAPHORE.acquire().await;
    work_async(input).await
}

async fn governor(input: u64) -> Answer {
    GOVERNOR.until_ready().await;
    work_async(input).await
}

type Work = ServiceFn<fn(u64) -> Ready<Answer>>;

fn work_service() -> Work {
    service_fn(|input| std::future::ready(work(input)))
}

static BULKHEAD: LazyLock<Bulkhead<Work>> = LazyLock::new(|| {
    BulkheadLayer::builder()
        .build()
        .unwrap()
        .layer(work_service())
});
static ADAPTIVE: LazyLock<AdaptiveService<Work, Aimd>> = LazyLock::new(|| {
    AdaptiveLimiterLayer::new(Aimd::builder().build().unwrap()).layer(work_service())
});

// Each thread keeps its clone, which is cheaper than the usual one for each call.
thread_local! {
    static OWN_BULKHEAD: RefCell<Bulkhead<Work>> = BULKHEAD.clone().into();
    static OWN_ADAPTIVE: RefCell<AdaptiveService<Work, Aimd>> = ADAPTIVE.clone().into();
}

pub const PERMITS: [Subject; 8] = [
    ("bare", |input| finish(bare_async(input))),
    ("retry-runtime", |input| finish(ours_adaptive(input))),
    ("retry-runtime, rate", |input| finish(ours_with_rate(input))),
    ("Semaphore", |input| finish(semaphore(input))),
    ("governor", |input| finish(governor(input))),
    ("bulkhead", |input| {
        OWN_BULKHEAD.with_borrow_mut(|service| finish(through(service, input)))
    }),
    ("adaptive", |input| {
        OWN_ADAPTIVE.with_borrow_mut(|service| finish(through(service, input)))
    }),
    ("governor + adaptive", |input| {
        OWN_ADAPTIVE.with_borrow_mut(|service| {
            finish(async {
                GOVERNOR.until_ready().await;
                through(service, input).await
            })
        })
    }),
];
