//! An attempt leaves its timer to the next one on its thread. Only a runtime in real time keeps
//! timers, so these tests wait for real, and assert nothing about how long that takes at most.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::thread;
use std::time::{Duration, Instant};

use support::*;
use tokio::runtime::{Builder, Runtime};

/// A timeout that has not gone off by now never will.
const FOR_EVER: Duration = secs(60);

#[retry(max = 0, timeout = timeout)]
async fn call(timeout: Duration, hangs: bool) -> io::Result<()> {
    tokio::task::yield_now().await;
    if hangs { pending().await } else { Ok(()) }
}

async fn times_out(timeout: Duration) {
    let start = Instant::now();
    // A task's last poll by the outer timer must not be what ends the call.
    let result = tokio::select! {
        biased;
        () = tokio::time::sleep(FOR_EVER) => panic!("the timeout never went off"),
        result = call(timeout, true) => result,
    };
    assert_eq!(result.unwrap_err().kind(), ErrorKind::TimedOut);
    assert!(start.elapsed() >= timeout);
}

fn runtime() -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(2)
        .enable_time()
        .build()
        .unwrap()
}

#[test]
fn a_timeout_is_its_own_whatever_the_last_attempt_had() {
    let in_one_task = async {
        for earlier in [ms(1), ms(37), ms(40), secs(3600)] {
            let _ = call(earlier, false).await;
            times_out(ms(40)).await;
        }
    };
    let runtime = runtime();
    runtime.block_on(runtime.spawn(in_one_task)).unwrap();
}

#[test]
fn a_thread_that_goes_on_to_another_runtime_does_not_use_the_old_timer() {
    let (first, second) = (runtime(), runtime());
    let _ = first.block_on(call(ms(20), false));
    second.block_on(times_out(ms(20)));
    let _ = second.block_on(call(ms(20), false));
    drop(second);
    first.block_on(times_out(ms(20)));
}

#[test]
fn a_paused_clock_does_not_jump_to_the_timer_of_a_call_that_has_ended() {
    runtime().block_on(call(secs(5), false)).unwrap();
    let paused = Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    paused.block_on(async {
        let start = tokio::time::Instant::now();
        call(secs(5), false).await.unwrap();
        let (sender, receiver) = tokio::sync::oneshot::channel();
        thread::spawn(|| {
            thread::sleep(ms(20));
            sender.send(())
        });
        receiver.await.unwrap();
        assert_eq!(start.elapsed(), Duration::ZERO);
        call(secs(5), true).await.unwrap_err();
        assert_eq!(start.elapsed(), secs(5));
    });
}

#[test]
fn an_attempt_that_moves_to_another_thread_still_times_out() {
    let runtime = runtime();
    let mut moved = Box::pin(times_out(ms(20)));
    runtime.block_on(async {
        let _ = call(ms(20), false).await;
        assert!(poll_once(moved.as_mut()).is_pending());
    });
    runtime.block_on(runtime.spawn(moved)).unwrap();
}

#[test]
fn tasks_that_share_threads_each_get_their_own_timeout() {
    let runtime = runtime();
    let task = async |number: u64| {
        for _ in 0..5 {
            let _ = call(ms(10), false).await;
            times_out(ms(8 + number % 4)).await;
        }
    };
    let tasks: Vec<_> = (0..200).map(|number| runtime.spawn(task(number))).collect();
    for task in tasks {
        runtime.block_on(task).unwrap();
    }
}
