//! Injected faults.

use std::io::{self, ErrorKind};

use retry_runtime::chaos::{Fault, inject};
use retry_runtime::events::{Event, Reason};
use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, BreakerConfig, Budget, BudgetConfig, InjectedFault, retry};
use support::{Flaky, Sandbox, Shared, alone, both, ms, reasons, secs};

fn marks(sandbox: &Sandbox) -> Vec<bool> {
    let mark = |event| match event {
        Event::Retry { injected, .. } | Event::End { injected, .. } => Some(injected),
        _ => None,
    };
    sandbox.events().into_iter().filter_map(mark).collect()
}

#[both]
async fn faults_replace_the_body_and_meet_the_filters_the_breaker_and_the_budget() {
    #[retry(name = "app::get", base = "1s", jitter = "none", on = Transient, breaker = "api", budget = "api")]
    async fn get(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    let (sandbox, flaky) = (Sandbox::enter(), Flaky::failing(0));
    let _other = inject("app::put", Fault::io(ErrorKind::NotFound));
    let reset = inject("app::get", Fault::io(ErrorKind::ConnectionReset).times(1));
    let _throttled = inject("app::*", Fault::http(429).retry_after(ms(7_500)).times(1));
    assert_eq!((get(&flaky).await.unwrap(), reset.injected()), (1, 1));
    assert_eq!(
        (sandbox.waits(), marks(&sandbox)),
        (vec![secs(1), ms(7_500)], vec![true, true, false])
    );

    let denied = inject("*", Fault::io(ErrorKind::PermissionDenied));
    assert_eq!(
        get(&flaky).await.unwrap_err().kind(),
        ErrorKind::PermissionDenied
    );
    drop(denied);

    let _outage = inject("app::get", Fault::http(503));
    Budget::named("api").configure(BudgetConfig::new().ratio(0.0).min_calls(0));
    Breaker::named("api").configure(BreakerConfig::new().failures(2));
    for _ in 0..3 {
        get(&flaky).await.unwrap_err();
    }
    assert_eq!(
        reasons(&sandbox)[1..],
        [
            Reason::Permanent,
            Reason::Budget,
            Reason::BreakerOpen,
            Reason::Rejected
        ]
    );
    assert_eq!(flaky.runs(), 1);
}

#[both]
async fn latency_delays_the_body_and_adds_up() {
    #[retry(name = "get")]
    async fn get(sandbox: &Sandbox) -> Result<u64, String> {
        Ok(sandbox.elapsed().as_secs())
    }
    let sandbox = Sandbox::enter();
    let _slow = [30, 5].map(|seconds| inject("get", Fault::latency(secs(seconds))));
    assert_eq!(
        (get(&sandbox).await, sandbox.waits(), marks(&sandbox)),
        (Ok(35), vec![], vec![true])
    );
}

#[retry(name = "slow", max = 2, base = "1s", jitter = "none", timeout = "2s")]
async fn with_timeout() -> io::Result<()> {
    Ok(())
}

#[tokio::test]
async fn the_timeout_cuts_latency_off_on_the_sandboxs_clock() {
    let sandbox = Sandbox::enter();
    let _slow = inject("slow", Fault::latency(secs(30)).times(2));
    with_timeout().await.unwrap();
    assert_eq!(
        (sandbox.elapsed(), marks(&sandbox)),
        (secs(2 + 1 + 2 + 2), vec![true, true, false])
    );
}

#[alone]
#[tokio::test(start_paused = true)]
async fn outside_a_sandbox_it_reaches_the_whole_process_but_no_sandbox() {
    let _slow = inject("slow", Fault::latency(secs(30)));
    let start = tokio::time::Instant::now();
    assert_eq!(
        tokio::spawn(with_timeout())
            .await
            .unwrap()
            .unwrap_err()
            .kind(),
        ErrorKind::TimedOut
    );
    assert_eq!(start.elapsed(), secs(3 * 2 + 1 + 2));
    let _sandbox = Sandbox::enter();
    with_timeout().await.unwrap();
}

#[test]
fn a_rate_follows_the_seed() {
    #[retry(name = "get", max = 0)]
    fn get() -> Option<()> {
        Some(())
    }
    let failures = |seed, rate| {
        let (_sandbox, _fault) = (
            Sandbox::with_seed(seed),
            inject("get", Fault::http(503).rate(rate)),
        );
        (0..2_000).filter(|_| get().is_none()).count()
    };
    assert!((540..660).contains(&failures(1, 0.3)) && failures(1, 0.3) == failures(1, 0.3));
    assert_eq!(
        [f64::NAN, -1.0, 7.0].map(|rate| failures(1, rate)),
        [0, 0, 2_000]
    );
}

#[alone]
#[both]
async fn the_error_comes_by_chaos_error_else_by_from_else_the_fault_is_missed() {
    #[derive(Debug, PartialEq)]
    enum Own {
        ByFrom,
        ByHook,
    }
    impl From<HttpError> for Own {
        fn from(_: HttpError) -> Self {
            Self::ByFrom
        }
    }
    #[retry(name = "own::hooked", max = 0, chaos_error = |fault| {
        assert!(matches!(fault, InjectedFault::Io(_) | InjectedFault::Http(_)));
        Own::ByHook
    })]
    async fn hooked() -> Result<(), Own> {
        Ok(())
    }
    #[retry(name = "own::bare", max = 0)]
    async fn bare() -> Result<(), Own> {
        Ok(())
    }
    let (sandbox, log) = (Sandbox::enter(), Shared::default());
    let http = inject("own::*", Fault::http(503));
    assert_eq!(
        (hooked().await, bare().await),
        (Err(Own::ByHook), Err(Own::ByFrom))
    );
    drop(http);

    let writer = log.clone();
    let _logging = tracing::subscriber::set_default(
        tracing_subscriber::fmt()
            .with_writer(move || writer.clone())
            .finish(),
    );
    let io = inject("own::*", Fault::io(ErrorKind::TimedOut));
    assert_eq!(
        (hooked().await, bare().await, bare().await),
        (Err(Own::ByHook), Ok(()), Ok(()))
    );
    assert_eq!(
        (io.injected(), io.missed(), marks(&sandbox).pop()),
        (1, 2, Some(false))
    );
    assert_eq!(
        String::from_utf8(log.take())
            .unwrap()
            .matches("could not inject")
            .count(),
        1
    );
}

#[both]
async fn a_result_behind_impl_trait_compiles_and_takes_the_faults_that_it_can() {
    type Failing<E> = Result<(), E>;
    #[retry(name = "opaque::whole", max = 0)]
    async fn whole() -> impl std::fmt::Debug {
        Ok::<_, u16>(1)
    }
    #[retry(name = "opaque::aliased", max = 0)]
    async fn aliased() -> Failing<impl std::fmt::Debug> {
        Ok::<_, u16>(())
    }
    #[retry(name = "opaque::convertible", max = 0)]
    async fn convertible() -> Result<(), impl std::error::Error> {
        io::Result::Ok(())
    }
    let (_sandbox, fault) = (Sandbox::enter(), inject("opaque::*", Fault::http(503)));
    assert_eq!(
        format!("{:?} {:?}", whole().await, aliased().await),
        "Ok(1) Ok(())"
    );
    assert_eq!(
        (
            convertible().await.is_err(),
            fault.injected(),
            fault.missed()
        ),
        (true, 1, 2)
    );
}
