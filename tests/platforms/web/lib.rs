//! Checks in JavaScript's event loop, on real time, of everything that needs a clock, a timer or
//! randomness.

use std::cell::Cell;
use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::{Either, join, join_all, select};
use retry_runtime::chaos::{self, Fault};
use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::testing::Sandbox;
use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, Budget, BudgetConfig, Limiter, LimiterConfig,
};
use retry_runtime::{overrides, retry, retrying, stats};
use wasm_bindgen::prelude::wasm_bindgen;

mod readme {
    use super::url;

    include!(concat!(env!("OUT_DIR"), "/README-get.rs"));

    retry_runtime::error_class!(Retryable, drivers(reqwest));

    pub async fn check() {
        let client = reqwest::Client::new();
        for script in ["503,200", "reset,200", "cut,200", "hang,200"] {
            assert_eq!(
                get(&client, &url(&format!("readme/{script}")))
                    .await
                    .unwrap(),
                "200"
            );
        }
        get(&client, &url("readme/404,200")).await.unwrap_err();
        retry_runtime::retrying!(on = Retryable, async || client
            .get(url("class/reset,200"))
            .send()
            .await)
        .await
        .unwrap();
    }
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = get)]
    async fn fetch(path: &str) -> wasm_bindgen::JsValue;
    async fn delay(millis: u32);
    fn url(path: &str) -> String;
    #[wasm_bindgen(js_namespace = performance)]
    fn now() -> f64;
    #[wasm_bindgen(js_namespace = console)]
    fn error(text: String);
}

type Failure = Box<dyn std::error::Error>;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

async fn get(path: &str) -> Result<(), Failure> {
    match fetch(path)
        .await
        .as_string()
        .unwrap()
        .split_once(' ')
        .unwrap()
    {
        ("200", _) => Ok(()),
        (status, hint) => Err(HttpError::new(status.parse()?).retry_after(hint).into()),
    }
}

async fn at_least<T>(millis: f64, work: impl Future<Output = T>) -> T {
    let (start, output) = (now(), work.await);
    assert!(
        now() - start >= millis,
        "{} ms, not {millis}",
        now() - start
    );
    output
}

#[wasm_bindgen]
pub async fn check_all() {
    std::panic::set_hook(Box::new(|panic| error(panic.to_string())));
    device::check_all(&mut |_| {});
    waits_and_hints().await;
    readme::check().await;
    time_limits_and_hedges().await;
    guards().await;
    loops().await;
    watching_and_testing().await;
}

async fn waits_and_hints() {
    #[retry(base = "20ms", jitter = "none", on = Transient)]
    async fn load(path: &str) -> Result<(), Failure> {
        get(path).await
    }
    at_least(60.0, load("503,503,200")).await.unwrap();
    at_least(900.0, load("dated,200")).await.unwrap();
    load("404,200").await.unwrap_err();
    at_least(10.0, async {
        retrying!(max = 1, base = "10ms", jitter = "none", || None::<()>)
    })
    .await;

    fn is_send(_: impl Send) {}
    is_send(retrying!(timeout = "1s", async || Some(())));
    let key = || retrying!(|attempt| Some(attempt.idempotency_key().to_owned()));
    assert_ne!(key(), key());

    // Longer than `setTimeout` can wait.
    let month = pin!(retrying!(
        max = 1,
        base = "29d",
        jitter = "none",
        async || None::<()>
    ));
    assert!(matches!(
        select(month, pin!(delay(50))).await,
        Either::Right(_)
    ));
}

async fn time_limits_and_hedges() {
    at_least(
        300.0,
        retrying!(max = 9, timeout = "300ms", async || get("hang,200").await),
    )
    .await
    .unwrap();
    let endless = retrying!(
        max = "forever",
        base = "1ms",
        timeout = "40ms",
        deadline = "200ms",
        async || get("hang").await
    );
    assert!(
        at_least(100.0, endless)
            .await
            .unwrap_err()
            .is::<retry_runtime::TimedOut>()
    );
    at_least(
        300.0,
        retrying!(hedge = "300ms", async || get("hedged/hang,200").await),
    )
    .await
    .unwrap();
}

async fn guards() {
    #[retry(max = 0, breaker = "api")]
    async fn through_breaker(path: &str) -> Result<(), Failure> {
        get(path).await
    }
    Breaker::named("api").configure(BreakerConfig::new().failures(1).cooldown(ms(500)));
    through_breaker("503").await.unwrap_err();
    assert!(
        through_breaker("200")
            .await
            .unwrap_err()
            .is::<retry_runtime::CircuitOpen>()
    );
    delay(600).await;
    through_breaker("200").await.unwrap();
    assert_ne!(Breaker::named("api").state(), BreakerState::Open);

    let (budget, runs) = (
        Budget::new("api", BudgetConfig::new().ratio(0.5).min_calls(0)),
        &Cell::new(0),
    );
    for _ in 0..10 {
        retrying!(base = "0s", budget = budget, async || {
            runs.set(runs.get() + 1);
            None::<()>
        })
        .await;
    }
    assert_eq!(runs.get(), 15);

    Limiter::named("api").configure(LimiterConfig::new().concurrency(2).rate(100, ms(1_000)));
    let limited = |_| {
        retrying!(limiter = "api", async || {
            assert!(Limiter::named("api").in_flight() <= 2);
            get("200").await
        })
    };
    assert!(
        at_least(185.0, join_all((0..20).map(limited)))
            .await
            .iter()
            .all(Result::is_ok)
    );
}

async fn loops() {
    // Waits of zero must let the event loop turn, or nothing would ever set the flag.
    for base in [ms(0), ms(60_000)] {
        let stop = AtomicBool::new(false);
        let consumer = retrying!(
            worker = true,
            base = base,
            reset_after = "1s",
            shutdown = &stop,
            async || Err::<(), _>("lost")
        );
        let signal = async {
            delay(30).await;
            stop.store(true, SeqCst);
        };
        assert_eq!(join(consumer, signal).await.0, Err("lost"));
    }
    let own_timer = retrying!(
        max = 1,
        base = "0s",
        sleep = |_| delay(30),
        async || None::<()>
    );
    at_least(25.0, own_timer).await;
}

async fn watching_and_testing() {
    #[retry(name = "watched", base = "1h")]
    async fn watched() -> io::Result<()> {
        Ok(())
    }
    let _faults = chaos::inject("watched", Fault::http(503));
    stats::enable();
    overrides::set("watched", "max = 1, base = 1ms").unwrap();
    watched().await.unwrap_err();
    let snapshot = stats::snapshot();
    let function = snapshot.function("watched").unwrap();
    assert!(
        function.attempts == 2 && function.recent_failures[0].time > UNIX_EPOCH + ms(1 << 40),
        "{snapshot}"
    );

    let sandbox = Sandbox::enter();
    retrying!(
        base = "1h",
        cap = "1d",
        jitter = "none",
        async || None::<()>
    )
    .await;
    assert_eq!(sandbox.elapsed(), ms(7 * 3_600_000));
}
