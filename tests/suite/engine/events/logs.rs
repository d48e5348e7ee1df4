//! The `tracing` events.

use retry_runtime::http::HttpError;
use retry_runtime::{Breaker, BreakerConfig};
use serde_json::{Value, json};
use support::*;

struct Log {
    bytes: Shared<u8>,
    sandbox: Sandbox,
    _subscriber: tracing::subscriber::DefaultGuard,
}

impl Log {
    fn start() -> Self {
        let bytes = Shared::default();
        let writer = bytes.clone();
        let json = tracing_subscriber::fmt()
            .json()
            .flatten_event(true)
            .without_time()
            .with_span_list(false);
        let subscriber = json
            .with_max_level(tracing::Level::TRACE)
            .with_writer(move || writer.clone())
            .finish();
        Self {
            bytes,
            sandbox: Sandbox::enter(),
            _subscriber: tracing::subscriber::set_default(subscriber),
        }
    }

    fn take(&self) -> Vec<Value> {
        let line = |text: &str| {
            let mut line: serde_json::Map<_, _> = serde_json::from_str(text).unwrap();
            assert_eq!(line.remove("target").unwrap(), "retry_runtime");
            line.remove("message").unwrap();
            Value::Object(line)
        };
        String::from_utf8(self.bytes.take())
            .unwrap()
            .lines()
            .map(line)
            .collect()
    }
}

#[alone]
#[both]
async fn each_line_has_its_level_and_exactly_its_fields() {
    #[retry(name = "get", max = 2, base = "1500us", jitter = "none", breaker = "api", key = password, keep(statuses))]
    async fn get(password: &str, statuses: &mut Vec<u16>) -> anyhow::Result<usize> {
        statuses.pop().map_or(Ok(password.len()), |status| {
            Err(HttpError::new(status).into())
        })
    }
    let log = Log::start();
    Breaker::named("api").configure(BreakerConfig::new().failures(1 + 1));
    get("hunter2", &mut vec![]).await.unwrap();
    assert_eq!(log.take(), [] as [Value; 0]);

    for mut statuses in [vec![503], vec![404], vec![429, 429], vec![]] {
        let _ = get("hunter2", &mut statuses).await;
    }
    let line = |level: &str, event: &str, state: &str, more: Value| {
        let mut line = json!({"level": level, "event": event, "name": "get", "breaker": "api", "breaker_state": state});
        line.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        line
    };
    let retry = |status: u16| {
        let error = format!("HTTP status {status}");
        line(
            "INFO",
            "retry",
            "closed",
            json!({"attempt": 1, "max_attempts": 3, "wait_ms": 1, "status": status, "error": error}),
        )
    };
    let gave_up = |attempt: u8, reason: &str, status: u16| json!({"attempt": attempt, "max_attempts": 3, "reason": reason, "status": status, "error": format!("HTTP status {status}")});
    let expected = [
        retry(503),
        line(
            "INFO",
            "recovered",
            "closed",
            json!({"attempt": 2, "max_attempts": 3}),
        ),
        line("DEBUG", "gave_up", "closed", gave_up(1, "permanent", 404)),
        retry(429),
        json!({"level": "WARN", "event": "breaker", "breaker": "api", "breaker_state": "open"}),
        line("WARN", "gave_up", "open", gave_up(2, "breaker_open", 429)),
        line(
            "DEBUG",
            "gave_up",
            "open",
            json!({"attempt": 0, "reason": "rejected"}),
        ),
    ];
    assert_eq!(log.take(), expected);
}

#[alone]
#[both]
async fn lines_are_inside_the_callers_span() {
    #[retry(max = 1)]
    async fn find() -> Option<()> {
        None
    }
    let log = Log::start();
    let _request = tracing::info_span!("request", id = 7).entered();
    find().await;
    assert_eq!(
        log.take()
            .iter()
            .map(|line| &line["span"]["id"])
            .collect::<Vec<_>>(),
        [7, 7]
    );
}

#[alone]
#[test]
fn the_error_is_shown_by_display_else_debug_else_its_type_and_a_value_never() {
    #[derive(Debug)]
    struct OnlyDebug;
    struct Nothing;
    macro_rules! fail_with {
        ($type:ty, $error:expr) => {{
            #[retry(max = 0)]
            fn fail() -> Result<(), $type> {
                Err($error)
            }
            assert!(fail().is_err());
        }};
    }
    #[retry(max = 0, until = |_| false)]
    fn secret() -> Option<&'static str> {
        Some("hunter2")
    }
    let log = Log::start();
    fail_with!(String, "two\nlines".into());
    fail_with!(OnlyDebug, OnlyDebug);
    fail_with!(Nothing, Nothing);
    fail_with!(String, format!("x{}", "é".repeat(5_000)));
    secret();
    let errors: Vec<_> = log
        .take()
        .into_iter()
        .map(|line| line["error"].clone())
        .collect();
    let cut = format!("x{}…", "é".repeat(511));
    assert_eq!(
        errors,
        [
            json!("two\nlines"),
            json!("OnlyDebug"),
            json!(std::any::type_name::<Nothing>()),
            json!(cut),
            Value::Null
        ]
    );
}

#[alone]
#[test]
fn a_line_break_in_an_error_cannot_forge_a_line_of_plain_text() {
    #[retry(max = 0)]
    fn fail() -> Result<(), &'static str> {
        Err("first\n ERROR forged")
    }
    let bytes = Shared::default();
    let writer = bytes.clone();
    tracing::subscriber::with_default(
        tracing_subscriber::fmt()
            .with_writer(move || writer.clone())
            .finish(),
        fail,
    )
    .unwrap_err();
    assert_eq!(String::from_utf8(bytes.take()).unwrap().lines().count(), 1);
}

#[alone]
#[test]
fn the_first_eviction_of_a_key_in_use_is_a_warning() {
    #[retry(max = 0, breaker = "hosts", key = host)]
    fn poll(host: u32) -> Option<()> {
        None
    }
    let log = Log::start();
    let overflows = |mut hosts: std::ops::Range<u32>| {
        assert!(hosts.all(|host| poll(host).is_none()));
        log.take()
            .into_iter()
            .filter(|line| line["event"] != "gave_up")
            .collect::<Vec<_>>()
    };
    Breaker::named("hosts").configure(BreakerConfig::new().max_keys(3));
    assert_eq!(overflows(0..3), [] as [Value; 0]);
    log.sandbox.advance(secs(300));
    assert_eq!(overflows(3..6), [] as [Value; 0]);
    assert_eq!(
        overflows(6..99),
        [json!({"level": "WARN", "event": "too_many_keys", "breaker": "hosts", "max_keys": 3})]
    );
}

#[alone]
#[test]
fn a_commit_in_doubt_is_a_warning() {
    #[retry(name = "pay", attempt = attempt)]
    fn pay() -> Result<(), &'static str> {
        _ = attempt.committing();
        Err("lost")
    }
    let log = Log::start();
    pay().unwrap_err();
    let line = json!({
        "level": "WARN", "event": "gave_up", "name": "pay", "attempt": 1, "max_attempts": 4, "reason": "in_doubt", "error": "lost"
    });
    let mut logged = log.take();
    let advice = logged[0]
        .as_object_mut()
        .unwrap()
        .remove("advice")
        .unwrap()
        .to_string();
    assert!(advice.contains("`on_doubt`"));
    assert_eq!(logged, [line]);

    retrying!(|| retrying!(|attempt| (attempt.committing(), Some(())).1).and(None::<()>));
    let logged = log.take().remove(0);
    assert_eq!(
        (&logged["level"], &logged["reason"]),
        (&json!("WARN"), &json!("committed"))
    );
    assert!(logged["advice"].to_string().contains("progressed()"));
}

#[alone]
#[test]
fn a_policy_like_a_workers_is_a_warning_once_unless_worker_is_written() {
    use retry_runtime::Policy;
    let (log, stop) = (Log::start(), std::sync::atomic::AtomicBool::new(false));
    let (resetting, forever) = (Policy::new().reset_after(secs(60)), Policy::new().forever());
    for _ in 0..2 {
        retrying!(name = "resetting", policy = resetting, || Some(()));
        retrying!(
            name = "stoppable",
            policy = forever,
            shutdown = &stop,
            || Some(())
        );
        retrying!(name = "patient", policy = forever, || Some(()));
        retrying!(
            name = "declared",
            policy = resetting,
            worker = false,
            || Some(())
        );
    }
    let warning = |name| json!({"level": "WARN", "event": "undeclared_worker", "name": name});
    assert_eq!(log.take(), ["resetting", "stoppable"].map(warning));
}

#[alone]
#[test]
fn a_worker_that_goes_on_after_a_doubt_warns() {
    let log = Log::start();
    let lost = |attempt| if attempt == 1 { Err("lost") } else { Ok(()) };
    retrying!(worker = true, |attempt| commit!(lost(attempt.number()))).unwrap();
    let line = log.take().remove(0);
    assert_eq!(
        (&line["level"], &line["event"]),
        (&json!("WARN"), &json!("retry"))
    );
}

#[alone]
#[test]
fn warn_after_raises_the_level_and_forever_omits_max_attempts() {
    let log = Log::start();
    let levels = || {
        log.take()
            .iter()
            .map(|line| line["level"].as_str().unwrap()[..1].to_owned())
            .collect::<String>()
    };
    let (computed, [a, b, c]) = (3, [(); 3].map(|()| Flaky::failing(11)));
    retrying!(warn_after = 2, || a.call()).unwrap_err();
    assert_eq!(levels(), "IWWW");
    retrying!(warn_after = computed, || b.call()).unwrap_err();
    assert_eq!(levels(), "IIWW");
    retrying!(max = "forever", || c.call()).unwrap();
    assert_eq!(levels(), "IIIIIIIIIWWI");
    retrying!(max = "forever", |attempt| Some(())
        .filter(|()| attempt.number() > 1));
    assert!(
        log.take()
            .iter()
            .map(|line| line.get("max_attempts"))
            .eq([None, None])
    );
}

#[alone]
#[test]
fn log_false_silences_a_call_and_its_breaker_but_not_its_events() {
    let (log, name) = (Log::start(), "quiet");
    retrying!(max = 9, log = false, breaker = "db", || None::<()>);
    retrying!(log = false, name = name, || None::<()>);
    assert_eq!((log.take(), reasons(&log.sandbox).len()), (vec![], 2));
    retrying!(max = 0, log = true, || None::<()>);
    assert_eq!(log.take().len(), 1);
}

#[alone]
#[test]
fn a_limiter_logs_each_pause_and_warns_of_refusals_once_a_minute() {
    let log = Log::start();
    let limiter = api_limiter(retry_runtime::LimiterConfig::new().max_queue(0).max_keys(1));
    limiter.pause(secs(90));
    assert_eq!(
        log.take(),
        [json!({"level": "INFO", "event": "paused", "limiter": "api", "wait_ms": 90_000})]
    );
    retrying!(limiter = "api", log = false, || Some(()));
    for later in [0, 59, 1] {
        log.sandbox.advance(secs(later));
        retrying!(name = "get", limiter = "api", || Some(()));
    }
    let warning = |total| json!({"level": "WARN", "event": "limited", "limiter": "api", "in_flight": 0, "waiting": 0, "refused": total});
    let end = json!({"level": "DEBUG", "event": "gave_up", "name": "get", "attempt": 0, "limiter": "api", "reason": "limited"});
    assert_eq!(
        log.take(),
        [warning(2), end.clone(), end.clone(), warning(4), end]
    );

    log.sandbox.advance(secs(30));
    limiter.configure(
        retry_runtime::LimiterConfig::new()
            .rate(1, secs(1))
            .max_keys(1),
    );
    (0..3).for_each(|key| retrying!(limiter = "api", limiter_key = key, || Some(())).unwrap());
    assert_eq!(
        log.take(),
        [json!({"level": "WARN", "event": "too_many_keys", "limiter": "api", "max_keys": 1})]
    );
}

#[alone]
#[tokio::test(start_paused = true)]
async fn each_hedge_that_is_due_is_logged_and_counted_with_its_outcome() {
    #[retry(name = "get", max = max, hedge = "50ms", attempt = attempt)]
    async fn get(max: u32, millis: [u64; 2]) -> Option<()> {
        tokio::time::sleep(ms(millis[attempt.number() as usize - 1])).await;
        Some(())
    }
    let (log, recorder) = (
        Log::start(),
        metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder(),
    );
    let _recording = metrics::set_default_local_recorder(&recorder);
    retry_runtime::stats::enable();
    retry_runtime::metrics::install();
    for (max, millis) in [(1, [1, 1]), (1, [99, 1]), (1, [60, 99]), (0, [99, 1])] {
        get(max, millis).await;
    }
    let line = |outcome, attempt| {
        assert!(recorder.handle().render().contains(&format!(
            r#"retry_hedges_total{{function="get",outcome="{outcome}"}} 1"#
        )));
        json!({"level": "DEBUG", "event": "hedge", "name": "get", "attempt": attempt, "wait_ms": 50, "outcome": outcome})
    };
    let mut skipped = line("skipped", 2);
    skipped["reason"] = "exhausted".into();
    assert_eq!(log.take(), [line("won", 2), line("lost", 2), skipped]);
    let table = "hedges of  won  lost  skipped\nget        1    1     1\n";
    assert!(retry_runtime::stats::snapshot().to_string().contains(table));
}

#[alone]
#[test]
fn the_cause_is_in_the_librarys_words_and_the_text_of_sources_only_at_trace_level() {
    use std::io::{Error, ErrorKind};
    let log = Log::start();
    let cases: [(anyhow::Error, Value); 5] = [
        (
            Error::new(ErrorKind::ConnectionRefused, "redis://:hunter2@host").into(),
            "connection refused".into(),
        ),
        (
            Error::from(ErrorKind::NotFound).into(),
            "entity not found".into(),
        ),
        (
            Error::other("failed to lookup address information: hunter2").into(),
            "no connection".into(),
        ),
        (HttpError::new(503).into(), Value::Null),
        (anyhow::anyhow!("hunter2"), Value::Null),
    ];
    for (error, cause) in cases {
        let (text, mut error) = (
            error.to_string(),
            Some(error.context("connect").context("load")),
        );
        retrying!(name = "load", max = 0, || Err::<(), _>(
            error.take().unwrap()
        ))
        .unwrap_err();
        let [line, sources] = &log.take()[..] else {
            panic!("two lines")
        };
        assert_eq!((&line["error"], &line["cause"]), (&json!("load"), &cause));
        let text = format!("connect: {text}").replace(":hunter2@", "");
        assert_eq!(
            *sources,
            json!({"level": "TRACE", "event": "sources", "name": "load", "attempt": 1, "sources": text})
        );
    }
}

#[alone]
#[test]
fn a_line_says_whether_the_fallback_answers_and_a_mistyped_name_is_warned_of() {
    let log = Log::start();
    for (is_retryable, expected) in [(true, json!(true)), (false, Value::Null)] {
        let _ = retrying!(
            name = "has-a-fallback",
            max = 0,
            when = |_| is_retryable,
            fallback = |_| Ok(()),
            || Err("down")
        );
        assert_eq!(log.take()[0]["fallback"], expected);
    }
    retry_runtime::overrides::set("has-a-fallback", "at_most = 0").unwrap();
    retry_runtime::overrides::set("has-a-falback", "at_most = 0").unwrap();
    toml::from_str::<retry_runtime::Settings>("overrides.has-a-falback = ''")
        .unwrap()
        .apply();
    let error =
        "`has-a-falback`: no function is known by this name; the nearest is `has-a-fallback`";
    assert_eq!(
        log.take(),
        vec![json!({"level": "WARN", "event": "unmatched", "error": error}); 2]
    );
}

#[alone]
#[test]
fn an_error_that_hides_its_source_is_warned_of_once() {
    #[derive(Debug, thiserror::Error)]
    enum Error {
        #[error(transparent)]
        Hidden(std::io::Error),
        #[error("shown")]
        Shown(#[source] std::io::Error),
        #[error("no order")]
        Missing(Option<u32>),
    }
    #[retry(max = 0, on = retry_runtime::on::Transient)]
    fn fail(error: fn() -> Error) -> Result<(), Error> {
        Err(error())
    }
    let log = Log::start();
    let advice = || {
        Vec::from_iter(
            log.take()
                .into_iter()
                .filter(|line| line["event"] == "unread"),
        )
    };
    let hidden = || Error::Hidden(std::io::ErrorKind::ResourceBusy.into());
    fail(|| Error::Shown(std::io::ErrorKind::NotFound.into())).unwrap_err();
    fail(|| Error::Missing(Some(7))).unwrap_err();
    retrying!(
        max = 0,
        on = retry_runtime::on::Transient | Error::Hidden,
        || Err::<(), _>(hidden())
    )
    .unwrap_err();
    assert_eq!(advice().len(), 0);
    assert!(fail(hidden).is_err() && fail(hidden).is_err());
    assert!(
        matches!(&advice()[..], [line] if line["advice"].to_string().contains("derive(retry_runtime::ErrorSource)"))
    );
}
