//! Watchers that call back, names that are not plain, and errors that are huge.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::{fmt, io};

use metrics::{
    Counter, CounterFn, Gauge, GaugeFn, Histogram, Key, KeyName, Metadata, Recorder, SharedString,
    Unit,
};
use metrics_exporter_prometheus::PrometheusBuilder;
use retry_runtime::{Breaker, BreakerConfig, Limiter, events, overrides, stats};
use support::*;

static SHIPMENTS: AtomicUsize = AtomicUsize::new(0);

/// A log writer, a recorder and an error, all of which call this.
#[retry(max = 0, breaker = "collector", limiter = "collector", open_error = |_| Shipper, limiter_error = |_| Shipper)]
fn ship() -> Result<(), Shipper> {
    assert!(
        SHIPMENTS.fetch_add(1, SeqCst) < 1_000_000,
        "it does not end"
    );
    Err(Shipper)
}

#[derive(Debug)]
struct Shipper;

impl fmt::Display for Shipper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", ship().is_ok())
    }
}

impl io::Write for Shipper {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        Ok(ship().map_or(line.len(), |()| 0))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl CounterFn for Shipper {
    fn increment(&self, _: u64) {
        let _ = ship();
    }

    fn absolute(&self, _: u64) {}
}

impl GaugeFn for Shipper {
    fn increment(&self, _: f64) {}

    fn decrement(&self, _: f64) {}

    fn set(&self, _: f64) {
        let _ = ship();
    }
}

impl Recorder for Shipper {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(Arc::new(Self))
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(Arc::new(Self))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[alone]
#[test]
fn watching_ends_whatever_calls_what() {
    Breaker::named("collector").configure(BreakerConfig::new().failures(u32::MAX));
    let watchers: [fn(); 3] = [
        || tracing_subscriber::fmt().with_writer(|| Shipper).init(),
        || {
            (
                metrics::set_global_recorder(Shipper).unwrap(),
                retry_runtime::metrics::install(),
            )
                .1
        },
        || events::subscribe(|_| _ = ship()).detach(),
    ];
    for add in watchers {
        add();
        SHIPMENTS.store(0, SeqCst);
        tracing::info!("hello");
        metrics::counter!("orders").increment(1);
        assert!(
            ship().is_err() && (2..20_000).contains(&SHIPMENTS.load(SeqCst)),
            "{SHIPMENTS:?}"
        );
    }
}

#[alone]
#[test]
fn a_name_with_control_characters_stays_one_line_of_text() {
    const NAME: &str = "a\nb\u{1b}[2J\u{202e}";
    let handle = PrometheusBuilder::new().install_recorder().unwrap();
    let (_sandbox, ..) = (
        Sandbox::enter(),
        stats::enable(),
        retry_runtime::metrics::install(),
    );
    let call = || {
        let refused = || Err::<(), io::Error>(io::ErrorKind::ConnectionRefused.into());
        retrying!(
            name = NAME,
            max = 9,
            deadline = "1h",
            breaker = NAME,
            budget = NAME,
            limiter = NAME,
            || refused()
        )
    };
    let mut texts = vec![call().and(call()).or(call()).unwrap_err().to_string()];
    Breaker::named(NAME).reset();
    Limiter::named(NAME).pause(secs(9_999));
    texts.push(call().unwrap_err().to_string());
    texts.extend([stats::snapshot().to_string(), handle.render()]);
    assert!(
        texts
            .iter()
            .all(|text| text.contains("nb\\") && !text.contains("\nb\u{1b}")),
        "{texts:#?}"
    );
    texts.extend(
        ["jitter = \u{1b}", "\u{202e} = 1", "base = 1\u{1b}"]
            .map(|text| overrides::set(NAME, text).unwrap_err().to_string()),
    );
    assert!(
        texts
            .iter()
            .all(|text| !text.contains(['\u{1b}', '\u{202e}'])),
        "{texts:#?}"
    );
}

#[alone]
#[test]
fn work_on_a_huge_errors_text_is_bounded_and_done_once_for_all_watchers() {
    static PIECES: AtomicUsize = AtomicUsize::new(0);
    #[derive(Debug)]
    struct Huge {
        unwraps: bool,
    }
    impl fmt::Display for Huge {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            let written = (0..1_000_000)
                .try_for_each(|_| (PIECES.fetch_add(1, SeqCst), f.write_str("0123456789")).1);
            assert!(!self.unwraps || written.is_ok());
            written
        }
    }
    impl std::error::Error for Huge {}
    let pieces = |call: fn()| (call(), PIECES.swap(0, SeqCst)).1;
    let plain = || _ = retrying!(max = 0, || Err::<(), _>(Huge { unwraps: false }));
    assert_eq!(pieces(plain), 0);
    assert!(
        pieces(
            || _ = retrying!(max = 0, || Err::<(), _>(io::Error::other(Huge {
                unwraps: false
            })))
        ) < 1_000
    );

    let (sandbox, ..) = (
        Sandbox::enter(),
        stats::enable(),
        tracing_subscriber::fmt().with_writer(io::sink).init(),
    );
    assert!((100..1_000).contains(&pieces(plain)));
    assert!(pieces(|| _ = retrying!(max = 0, || Err::<(), _>(Huge { unwraps: true }))) < 1_000);
    assert_eq!(reasons(&sandbox), [events::Reason::Exhausted; 2]);
}

#[alone]
#[test]
fn subscribing_does_not_copy_the_other_listeners() {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    let subscribe = |_| events::subscribe(|_| _ = SEEN.fetch_add(1, SeqCst));
    let bytes = allocation_counter::measure(|| {
        let _subscriptions = Vec::from_iter((0..5_000).map(subscribe));
        retrying!(|| Some(()));
    });
    retrying!(|| Some(()));
    assert!(
        SEEN.load(SeqCst) == 5_000 && bytes.bytes_total < 5_000 * 300,
        "{bytes:?}"
    );
}

#[alone]
#[test]
fn the_gauge_of_a_name_is_of_all_its_breakers_that_are_alive() {
    let (handle, ()) = (
        PrometheusBuilder::new().install_recorder().unwrap(),
        retry_runtime::metrics::install(),
    );
    let shows = |open: u64, failures: u64| {
        let lines = [("open", open), ("consecutive_failures", failures)];
        lines.iter().all(|(gauge, value)| {
            handle.render().contains(&format!(
                "retry_breaker_{gauge}{{breaker=\"replica\"}} {value}\n"
            ))
        })
    };
    let [first, second, healthy] =
        [5, 2, 5].map(|failures| Breaker::new("replica", BreakerConfig::new().failures(failures)));
    for (breaker, is_up) in [(&first, false), (&second, false), (&healthy, true)] {
        retrying!(max = 9, base = "0s", breaker = breaker, || is_up
            .then_some(()));
    }
    assert!(shows(2, 5));
    drop(first);
    assert!(shows(1, 2));
    drop((second, healthy));
    assert!(shows(0, 0));
}

#[alone]
#[test]
fn a_watcher_does_not_wait_for_the_permit_of_the_call_that_it_watches() {
    let (errors, _) = (
        Shared::default(),
        api_limiter(retry_runtime::LimiterConfig::new().concurrency(1)),
    );
    let seen = errors.clone();
    let _listener = events::subscribe(move |_| {
        seen.push(
            retrying!(limiter = "api", || io::Result::Ok(())).map_err(|error| error.to_string()),
        );
    });
    Breaker::named("db").configure(BreakerConfig::new().failures(1));
    retrying!(limiter = "api", breaker = "db", || None::<()>);
    assert!(
        matches!(&errors.take()[..], [Err(refusal), Ok(())] if refusal.ends_with("cannot wait for a permit"))
    );
}
