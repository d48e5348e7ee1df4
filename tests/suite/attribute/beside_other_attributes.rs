//! `#[retry]` beside other attributes, in either order.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use async_trait::async_trait;
use support::*;
use tracing::instrument;
use tracing_subscriber::fmt::format::FmtSpan;

/// Neither `Copy` nor `Clone`, so a wrapper that moved it on each attempt would not compile.
struct Owned(Flaky);

fn owned() -> Owned {
    Owned(Flaky::failing(2))
}

/// Collects this thread's log, with a line for each new span.
fn capture() -> (Shared<u8>, impl Sized) {
    let log = Shared::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_span_events(FmtSpan::NEW)
        .with_writer(move || writer.clone());
    (
        log,
        (
            tracing::subscriber::set_default(subscriber.finish()),
            Sandbox::enter(),
        ),
    )
}

#[track_caller]
fn assert_one_span_around_two_retries(log: &Shared<u8>, span: &str, result: io::Result<u32>) {
    let log = String::from_utf8(log.take()).unwrap();
    let inside = |text: &str| {
        log.lines()
            .filter(|line| line.contains(&format!(" {span}: ")) && line.contains(text))
            .count()
    };
    assert_eq!(
        (result.unwrap(), inside(" new"), inside("retrying")),
        (3, 1, 2),
        "{log}"
    );
}

#[alone]
#[both]
async fn instrument_covers_the_whole_call_in_either_order() {
    #[retry]
    #[instrument(skip_all)]
    async fn below(owned: Owned) -> io::Result<u32> {
        owned.0.call()
    }
    #[instrument(skip_all)]
    #[retry]
    async fn above(owned: Owned) -> io::Result<u32> {
        owned.0.call()
    }
    #[instrument(skip_all, err)]
    #[retry]
    async fn above_with_err(owned: Owned) -> io::Result<u32> {
        owned.0.call()
    }
    #[instrument(skip_all, err, ret)]
    #[retry(clone(path))]
    async fn above_with_both(owned: Owned, mut path: String) -> io::Result<u32> {
        path.push('/');
        assert_eq!(path, "/");
        owned.0.call()
    }
    let (log, _guards) = capture();
    assert_one_span_around_two_retries(&log, "below", below(owned()).await);
    assert_one_span_around_two_retries(&log, "above", above(owned()).await);
    assert_one_span_around_two_retries(&log, "above_with_err", above_with_err(owned()).await);
    assert_one_span_around_two_retries(
        &log,
        "above_with_both",
        above_with_both(owned(), String::new()).await,
    );
}

#[async_trait]
trait Store: Send {
    async fn read(&mut self, owned: Owned) -> io::Result<u32>;
    async fn append(&mut self, path: String, (step, _): (u32, u8), _: Owned) -> io::Result<String>;
    async fn above(&mut self, owned: Owned) -> io::Result<u32>;
    async fn below(&mut self, owned: Owned) -> io::Result<u32>;
    async fn close(self: Box<Self>, owned: Owned) -> io::Result<u32>;

    #[retry(max = 5)]
    async fn provided(&mut self, flaky: &Flaky) -> io::Result<Box<dyn std::fmt::Display + Send>> {
        if flaky.call()? > 9 {
            Ok(Box::new('x'))
        } else {
            Ok(Box::new(flaky.runs()))
        }
    }
}

/// Not `Sync`.
struct Database {
    retries: u32,
    reconnects: Cell<u32>,
}

#[async_trait]
impl Store for Database {
    #[retry(max = self.retries, on_retry = |_, _| *self.reconnects.get_mut() += 1, when = |_| self.retries > 0)]
    async fn read(&mut self, owned: Owned) -> io::Result<u32> {
        Ok(owned.0.call()? + self.reconnects.get())
    }

    #[retry(clone(path), attempt = attempt, timeout = "1s")]
    async fn append(
        &mut self,
        mut path: String,
        (step, _): (u32, u8),
        _: Owned,
    ) -> io::Result<String> {
        path.push_str(&step.to_string());
        if attempt.number() < 3 {
            Err(io::ErrorKind::Other.into())
        } else {
            Ok(path)
        }
    }

    #[instrument(skip_all, err)]
    #[retry]
    async fn above(&mut self, owned: Owned) -> io::Result<u32> {
        owned.0.call()
    }

    #[retry]
    #[instrument(skip_all)]
    async fn below(&mut self, owned: Owned) -> io::Result<u32> {
        owned.0.call()
    }

    #[retry(fallback = async |_| Ok(self.retries))]
    async fn close(self: Box<Self>, owned: Owned) -> io::Result<u32> {
        Ok(owned.0.call()? + self.retries)
    }
}

#[alone]
#[test]
fn async_trait_methods_retry_and_keep_their_arguments() {
    let (log, _guards) = capture();
    futures::executor::block_on(async {
        let mut store: Box<dyn Store> = Box::new(Database {
            retries: 2,
            reconnects: Cell::new(0),
        });
        assert_one_span_around_two_retries(&log, "above", store.above(owned()).await);
        assert_one_span_around_two_retries(&log, "below", store.below(owned()).await);
        assert_eq!(store.read(owned()).await.unwrap(), 5);
        assert_eq!(
            store.append("v".into(), (1, 0), owned()).await.unwrap(),
            "v1"
        );
        assert_eq!(
            store
                .provided(&Flaky::failing(4))
                .await
                .unwrap()
                .to_string(),
            "5"
        );
        assert_eq!(store.close(Owned(Flaky::dead())).await.unwrap(), 2);
    });
}

#[alone]
#[test]
fn instrument_on_a_returned_future() {
    #[instrument(skip_all)]
    #[retry]
    fn plain(owned: Owned) -> impl Future<Output = io::Result<u32>> {
        async move { owned.0.call() }
    }
    #[instrument(skip_all, err)]
    #[retry]
    fn with_err(owned: Owned) -> impl Future<Output = io::Result<u32>> {
        async move { owned.0.call() }
    }
    let (log, _guards) = capture();
    assert_one_span_around_two_retries(&log, "plain", futures::executor::block_on(plain(owned())));
    assert_one_span_around_two_retries(
        &log,
        "with_err",
        futures::executor::block_on(with_err(owned())),
    );
}

/// Each of these tests fails unless it is run a third time.
fn third_time(runs: &AtomicU32) -> Result<(), &'static str> {
    if runs.fetch_add(1, SeqCst) == 2 {
        Ok(())
    } else {
        Err("not yet")
    }
}

#[test]
#[retry(base = "0s")]
fn test_above() -> Result<(), &'static str> {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    third_time(&RUNS)
}

#[retry(base = "0s")]
#[test]
fn test_below() -> Result<(), &'static str> {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    third_time(&RUNS)
}

#[tokio::test(start_paused = true)]
#[retry(base = "1h", timeout = "1s", timeout_error = |_| "slow")]
async fn tokio_test_above() -> Result<(), &'static str> {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    third_time(&RUNS)
}

#[retry(base = "1h", timeout = "1s", timeout_error = |_| "slow")]
#[tokio::test(start_paused = true)]
async fn tokio_test_below() -> Result<(), &'static str> {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    third_time(&RUNS)
}
