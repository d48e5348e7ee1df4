//! Whatever goes on around it, the library neither aborts the process nor hangs it.

use std::io;
use std::panic::catch_unwind;
use std::pin::pin;
use std::sync::mpsc;

use futures::executor::block_on;
use retry_runtime::events::Reason;
use support::*;

/// Runs `work` on a thread of its own, and fails instead of hanging with it.
fn ends<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = mpsc::channel();
    std::thread::spawn(move || done.send(work()));
    result.recv_timeout(secs(60)).expect("it should end")
}

#[retry(
    max = 300,
    base = "1ms",
    backoff = "constant",
    jitter = "none",
    timeout = "1m"
)]
async fn flush(flaky: &Flaky) -> io::Result<u32> {
    flaky.call()
}

#[alone]
#[test]
fn every_option_works_while_a_thread_drops_its_locals() {
    static SERVICE: Flaky = Flaky::failing(2);
    #[retry(
        base = "1ms",
        budget = "exit",
        breaker = "exit",
        key = 1,
        deadline = "1h",
        nested = "inner"
    )]
    fn guarded() -> io::Result<u32> {
        SERVICE
            .call()
            .and_then(|_| block_on(flush(&Flaky::failing(1))))
    }
    struct FlushOnExit;
    impl Drop for FlushOnExit {
        fn drop(&mut self) {
            guarded().unwrap();
        }
    }
    thread_local!(static BUFFER: FlushOnExit = const { FlushOnExit });

    tracing_subscriber::fmt().with_writer(io::sink).init();
    retry_runtime::stats::enable();
    let _listener = retry_runtime::events::subscribe(|_| {});
    let thread = std::thread::spawn(|| {
        // Locals that are first used later are dropped earlier.
        block_on(async {});
        BUFFER.with(|_| ());
        tracing::info_span!("work").in_scope(|| tracing::info!("working"));
        let paused = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap();
        paused.block_on(flush(&Flaky::failing(1))).unwrap();
        drop(Sandbox::enter());
    });
    thread.join().unwrap();
    assert_eq!(SERVICE.runs(), 3);
}

#[alone]
#[test]
fn a_log_writer_that_panics_fails_no_call_and_aborts_no_panic() {
    #[retry(attempt = attempt)]
    fn call(panics: bool) -> Option<()> {
        assert!(!panics || attempt.number() == 1, "in the body");
        (attempt.number() > 1).then_some(())
    }
    tracing_subscriber::fmt()
        .with_writer(|| -> io::Sink { panic!("the pipe is closed") })
        .init();
    let sandbox = Sandbox::enter();
    assert_eq!(
        (call(false), catch_unwind(|| call(true)).ok()),
        (Some(()), None)
    );
    assert_eq!(reasons(&sandbox), [Reason::Success, Reason::Panicked]);
}

#[test]
fn a_call_that_another_panic_drops_is_cancelled_and_only_its_own_panic_counts() {
    #[retry(base = "1h", when = |_| how != "in a hook" || panic!("in the hook"))]
    async fn call(how: &str) -> Option<()> {
        tokio::task::yield_now().await;
        assert_ne!(how, "in the body");
        None
    }
    let ending = |how, polls| {
        let sandbox = Sandbox::enter();
        let unwound = catch_unwind(|| {
            let mut future = pin!(call(how));
            (0..polls).for_each(|_| assert!(poll_once(future.as_mut()).is_pending()));
            panic!("someone else's");
        });
        assert!(unwound.is_err());
        reasons(&sandbox)
    };
    assert_eq!(
        [ending("in the attempt", 1), ending("in the wait", 2)],
        [[Reason::Cancelled]; 2]
    );
    assert_eq!(
        [ending("in the body", 2), ending("in a hook", 2)],
        [[Reason::Panicked]; 2]
    );
}

#[test]
fn another_executor_inside_a_task_outlasts_tokios_cooperative_budget() {
    let runs = ends(|| {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(4)
            .enable_time()
            .build()
            .unwrap();
        runtime.block_on(runtime.spawn(async {
            // Leaves another worker in charge of the timer.
            tokio::spawn(async {});
            block_on(flush(&Flaky::failing(200)))
        }))
    });
    assert_eq!(runs.unwrap().unwrap(), 201);
}

#[test]
fn a_wait_in_a_blocking_task_outlives_the_runtime() {
    static SERVICE: Flaky = Flaky::failing(3);
    #[retry(base = "50ms", jitter = "none")]
    async fn upload() -> io::Result<u32> {
        SERVICE.call()
    }
    ends(|| {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.spawn_blocking(|| block_on(upload()));
        while SERVICE.runs() == 0 {
            std::thread::yield_now();
        }
    });
    assert_eq!(SERVICE.runs(), 4);
}

#[alone]
#[test]
#[cfg(unix)]
fn waits_and_timeouts_outside_tokio_end_after_a_fork() {
    #[retry(max = 0, timeout = "1ms")]
    async fn hang() -> Option<()> {
        std::future::pending().await
    }
    let work = || block_on(flush(&Flaky::failing(2))).is_ok() && block_on(hang()).is_none();
    assert!(work());
    match fork::fork().unwrap() {
        fork::Fork::Child => {
            std::process::exit(i32::from(!catch_unwind(|| ends(work)).unwrap_or(false)))
        }
        fork::Fork::Parent(child) => assert_eq!(fork::waitpid(child).unwrap(), 0),
    }
}
