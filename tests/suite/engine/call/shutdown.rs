//! `shutdown` and `shutdown_error`.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use retry_runtime::events::Event;
use retry_runtime::events::Reason::{Nested, Shutdown, Success};
use retry_runtime::{Breaker, Budget, BudgetConfig};
use support::*;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// One signal, in each of its forms.
#[derive(Clone)]
struct Stop {
    token: CancellationToken,
    sender: watch::Sender<bool>,
    flag: Arc<AtomicBool>,
}

impl Stop {
    fn new() -> Self {
        Self {
            token: CancellationToken::new(),
            sender: watch::Sender::new(false),
            flag: Arc::default(),
        }
    }

    fn set(&self) {
        self.token.cancel();
        self.sender.send_replace(true);
        self.flag.store(true, SeqCst);
    }
}

/// Runs `$check` with a macro `$call` for each form.
macro_rules! for_each_signal {
    ($stop:ident, $call:ident, $check:block) => {
        for_each_signal!(@ $stop, $call, $check, ($), $stop.token.cancelled());
        for_each_signal!(@ $stop, $call, $check, ($), $stop.sender.subscribe().wait_for(|stop| *stop));
        for_each_signal!(@ $stop, $call, $check, ($), &$stop.flag);
    };
    (@ $stop:ident, $call:ident, $check:block, ($d:tt), $signal:expr) => {{
        let $stop = Stop::new();
        macro_rules! $call {
            ($d($d rest:tt)*) => { retrying!(shutdown = $signal, worker = false, $d($d rest)*) };
        }
        $check
    }};
}

#[tokio::test(start_paused = true)]
async fn an_async_wait_ends_at_once_with_the_last_error_and_no_fallback() {
    for_each_signal!(stop, call, {
        let (sandbox, flaky) = (Sandbox::with_executor_clock(), Flaky::dead());
        let call = call!(
            base = "10s",
            jitter = "none",
            fallback = |_| Ok(0),
            async || flaky.call()
        );
        let (result, _) = tokio::join!(assert_send(call), async {
            (sleep(ms(15_001)).await, stop.set())
        });
        assert_eq!(result.unwrap_err().to_string(), "2");
        assert!((ms(15_001)..=ms(15_051)).contains(&sandbox.elapsed()));
        assert!(matches!(
            sandbox.events().pop(),
            Some(Event::End {
                reason: Shutdown,
                attempts: 2,
                ..
            })
        ));
    });
}

#[test]
fn so_does_a_blocking_one_in_real_time() {
    for_each_signal!(stop, call, {
        let (flaky, signal) = (Flaky::dead(), stop.clone());
        let setter = std::thread::spawn(move || (std::thread::sleep(ms(30)), signal.set()));
        assert_eq!(
            call!(base = "1h", jitter = "none", || flaky.call())
                .unwrap_err()
                .to_string(),
            "1"
        );
        setter.join().unwrap();
    });
}

#[tokio::test]
async fn a_blocking_call_inside_a_task_does_not_miss_it_after_many_waits() {
    for_each_signal!(stop, call, {
        let flaky = Flaky::failing(2_000);
        let set_once = |_: &io::Error, info: &retry_runtime::RetryInfo| {
            if info.attempt() == 1_000 {
                stop.set();
            }
        };
        call!(max = "forever", base = "0s", on_retry = set_once, || flaky
            .call())
        .unwrap_err();
        assert_eq!(flaky.runs(), 1_000);
    });
}

#[tokio::test(start_paused = true)]
async fn it_never_cuts_an_attempt_off_and_an_unset_one_changes_no_wait() {
    for_each_signal!(stop, call, {
        let (sandbox, flaky) = (Sandbox::with_executor_clock(), Flaky::failing(1));
        let slow = call!(base = "1010ms", jitter = "none", async || (
            sleep(secs(10)).await,
            flaky.call()
        )
            .1);
        let (result, _) = tokio::join!(slow, async { (sleep(secs(15)).await, stop.set()) });
        assert_eq!(
            (result.unwrap(), sandbox.elapsed(), reasons(&sandbox)),
            (2, ms(21_010), vec![Success])
        );
    });
}

#[also_as_block]
#[both]
async fn only_with_shutdown_error_does_a_late_call_make_no_attempt() {
    #[retry(shutdown = stop)]
    async fn plain(stop: &AtomicBool, flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    #[retry(shutdown = stop, shutdown_error = || io::Error::other("stopped"), fallback = |_| Ok(0), until = |_| false)]
    async fn with_error(stop: &AtomicBool, flaky: &Flaky) -> io::Result<u32> {
        stop.store(true, SeqCst);
        flaky.call()
    }
    #[retry(shutdown = stop, retry_ok = |_| true)]
    async fn option(stop: &AtomicBool) -> Option<()> {
        Some(())
    }
    let (sandbox, stop, flaky) = (Sandbox::enter(), AtomicBool::new(false), Flaky::failing(0));
    for _ in 0..2 {
        assert_eq!(
            (
                with_error(&stop, &flaky).await.unwrap_err().to_string(),
                flaky.runs()
            ),
            ("stopped".into(), 1)
        );
    }
    assert!(matches!(
        sandbox.events().pop(),
        Some(Event::End {
            reason: Shutdown,
            attempts: 0,
            ..
        })
    ));
    assert_eq!(
        plain(&stop, &Flaky::dead()).await.unwrap_err().to_string(),
        "1"
    );
    assert_eq!(
        (option(&stop).await, reasons(&sandbox), sandbox.elapsed()),
        (None, vec![Shutdown; 4], secs(0))
    );
}

#[also_as_block]
#[both]
async fn it_ends_a_wait_for_a_guard_with_that_guards_refusal() {
    #[retry(worker = true, breaker = "db", budget = "db", shutdown = stop, fallback = |_| Ok(0))]
    async fn connect(stop: &AtomicBool, flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    let (sandbox, stop) = (Sandbox::enter(), AtomicBool::new(true));
    Budget::named("db").configure(BudgetConfig::new().ratio(0.0).min_calls(0));
    assert_eq!(
        connect(&stop, &Flaky::dead())
            .await
            .unwrap_err()
            .to_string(),
        "1"
    );
    Breaker::named("db").force_open();
    assert_eq!(
        connect(&stop, &Flaky::dead())
            .await
            .unwrap_err()
            .to_string(),
        "circuit breaker `db` is open"
    );
    assert!(matches!(
        sandbox.events().pop(),
        Some(Event::End {
            reason: Shutdown,
            attempts: 0,
            ..
        })
    ));
}

#[test]
fn an_enclosing_call_with_nested_inner_stops_too() {
    static STOP: AtomicBool = AtomicBool::new(true);
    let (sandbox, flaky) = (Sandbox::enter(), Flaky::dead());
    retrying!(nested = "inner", || retrying!(shutdown = &STOP, || flaky
        .call()))
    .unwrap_err();
    assert_eq!(reasons(&sandbox), [Shutdown, Nested]);
}

#[tokio::test]
async fn only_the_error_has_to_be_send_and_a_mut_receiver_needs_no_keep() {
    #[retry(shutdown = receiver.changed())]
    async fn load(mut receiver: watch::Receiver<()>) -> io::Result<Rc<()>> {
        Err(io::ErrorKind::TimedOut.into())
    }
    let (sandbox, (_, receiver)) = (Sandbox::enter(), watch::channel(()));
    assert_send(load(receiver)).await.unwrap_err();
    assert_eq!(reasons(&sandbox), [Shutdown]);
}
