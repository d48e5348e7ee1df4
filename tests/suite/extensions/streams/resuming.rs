//! `resuming!`, as a stream and as an iterator.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicBool;

use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use retry_runtime::events::Reason;
use retry_runtime::on::Transient;
use retry_runtime::testing::{check_retries, check_retries_blocking};
use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, CircuitOpen, Limiter, LimiterConfig, overrides,
};
use support::{Sandbox, api_limiter, assert_send, both, ms, reasons, resuming, retry, secs};
use tokio::time::sleep;

/// The numbers from `at` up to `end`, with a reset after `lasts` of them.
fn numbers(at: u32, end: u32, lasts: u32) -> impl Iterator<Item = io::Result<u32>> {
    (at..end).map(move |number| {
        if number - at < lasts {
            Ok(number)
        } else {
            Err(ErrorKind::ConnectionReset.into())
        }
    })
}

/// `resuming!` over what the closure gives, as a stream. `#[both]` leaves the second form.
macro_rules! resumed {
    ([$($option:tt)*] async |$at:tt| $items:expr) => {
        resuming!($($option)*, async |$at| io::Result::Ok(stream::iter($items)))
    };
    ([$($option:tt)*] |$at:tt| $items:expr) => {
        resuming!($($option)*, |$at| io::Result::Ok($items))
    };
}

fn kinds(items: Vec<io::Result<u32>>) -> Vec<Result<u32, ErrorKind>> {
    items
        .into_iter()
        .map(|item| item.map_err(|error| error.kind()))
        .collect()
}

#[both]
async fn it_opens_at_the_cursor_and_survives_any_number_of_breaks_behind_its_guards() {
    let sandbox = Sandbox::enter();
    let items = resumed!(
        [max = 1, base = "1s", jitter = "none", on = Transient, breaker = "feed", budget = "feed", limiter = "feed",
         from = 0, next = |at, number| *at = number + 1]
        async |at| numbers(at, 3_000, 3)
    );
    assert_eq!(
        kinds(items.collect().await),
        Vec::from_iter((0..3_000).map(Ok))
    );
    assert_eq!(
        (sandbox.waits(), reasons(&sandbox)),
        (vec![secs(1); 999], vec![Reason::Success])
    );
}

#[both]
async fn a_greeting_is_no_progress_and_the_final_error_is_the_last_item() {
    let sandbox = Sandbox::enter();
    let mut items = resumed!(
        [max = 2, base = "1s", jitter = "none", from = 7, next = |at, number| *at = (*at).max(*number)]
        async |_| numbers(0, 9, 1)
    );
    assert_eq!(
        kinds(items.by_ref().collect().await),
        [Ok(0), Ok(0), Ok(0), Err(ErrorKind::ConnectionReset)]
    );
    assert!(items.next().await.is_none());
    assert_eq!(
        (sandbox.waits(), reasons(&sandbox)),
        (vec![secs(1), secs(2)], vec![Reason::Exhausted])
    );
}

#[both]
async fn the_opener_can_refuse_a_source_that_has_changed() {
    let (_sandbox, version) = (Sandbox::enter(), Cell::new(0));
    let items = resumed!([on = Transient, from = (0, None), next = |at, n| *at = (n + 1, Some(version.get()))] async |(at, seen)| {
        version.set(version.get() + 1);
        if seen.is_some_and(|seen| seen != version.get()) {
            return Err(ErrorKind::InvalidData.into());
        }
        numbers(at, 9, 2)
    });
    assert_eq!(
        (kinds(items.collect().await), version.get()),
        (vec![Ok(0), Ok(1), Err(ErrorKind::InvalidData)], 2)
    );
}

#[both]
async fn a_dead_source_opens_the_breaker_and_a_probe_ends_with_its_first_progress() {
    let sandbox = Sandbox::enter();
    let breaker = Breaker::named("feed")
        .configure(BreakerConfig::new().failures(5).successes(1))
        .clone();
    let dead = || resumed!([breaker = "feed", from = 0, next = |at, _| *at += 1] async |at| numbers(at, 9, 0));
    assert_eq!(dead().chain(dead()).count().await, 2);
    assert!(
        dead()
            .next()
            .await
            .unwrap()
            .unwrap_err()
            .get_ref()
            .unwrap()
            .is::<CircuitOpen>()
    );

    sandbox.advance(secs(60));
    let mut probe = resumed!([breaker = "feed", from = 0, next = |at, _| *at += 1] async |at| numbers(at, 9, 9));
    assert_eq!(
        (probe.next().await.unwrap().unwrap(), breaker.state()),
        (0, BreakerState::Closed)
    );
}

#[both]
async fn it_obeys_overrides_and_shutdown_and_is_cancelled_by_a_drop() {
    let sandbox = Sandbox::enter();
    overrides::set("feed", "max = 0").unwrap();
    let once =
        resumed!([name = "feed", from = 0, next = |at, _| *at += 1] async |at| numbers(at, 9, 1));
    let stop = AtomicBool::new(true);
    let stopped = resumed!([shutdown = &stop, from = 0, next = |at, _| *at += 1] async |at| numbers(at, 9, 1));
    assert_eq!(
        kinds(once.chain(stopped).collect().await),
        [Ok(0), Err(ErrorKind::ConnectionReset)].repeat(2)
    );
    resumed!([from = 0, next = |at, _| *at += 1] async |at| numbers(at, 9, 1))
        .next()
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        reasons(&sandbox),
        [Reason::Exhausted, Reason::Shutdown, Reason::Cancelled]
    );
}

#[both]
async fn a_permit_is_held_while_it_is_open_only_under_a_written_concurrency() {
    #[retry(limiter = "api")]
    fn page(number: u32) -> io::Result<u32> {
        Ok(number)
    }
    let _sandbox = Sandbox::enter();
    for (config, held) in [
        (LimiterConfig::new(), 0),
        (LimiterConfig::new().concurrency(1), 1),
    ] {
        let limiter = api_limiter(config);
        // The source's own calls borrow it.
        let mut items = resumed!([limiter = "api", from = 0, next = |at, _| *at += 1] async |at| {
            assert_eq!(Limiter::named("api").in_flight(), 1);
            (at..9).map(page)
        });
        assert_eq!(
            (items.next().await.unwrap().unwrap(), limiter.in_flight()),
            (0, held)
        );
        drop(items);
        assert_eq!(limiter.in_flight(), 0);
    }
}

#[both]
async fn only_a_commit_since_the_last_item_stops_it() {
    #[retry(attempt = attempt)]
    fn take(number: u32, is_lost: bool) -> io::Result<u32> {
        _ = attempt.committing();
        if is_lost {
            Err(ErrorKind::ConnectionReset.into())
        } else {
            Ok(number)
        }
    }
    let sandbox = Sandbox::enter();
    let items = resumed!([name = "feed", from = 0, next = |at, _| *at += 1] async |at| {
        numbers(at, 9, 2).map(|number| take(*number.as_ref().map_err(io::Error::kind)?, number? == 3))
    });
    assert_eq!(
        kinds(items.collect().await),
        [Ok(0), Ok(1), Ok(2), Err(ErrorKind::ConnectionReset)]
    );
    assert_eq!(reasons(&sandbox).pop(), Some(Reason::InDoubt));
}

/// Each number comes after its pause, in seconds.
fn slow(at: usize, pauses: &[u64]) -> impl Stream<Item = io::Result<usize>> + Send {
    stream::iter(pauses.iter().copied().enumerate().skip(at)).then(async |(number, pause)| {
        sleep(secs(pause)).await;
        Ok(number)
    })
}

#[tokio::test(start_paused = true)]
async fn the_timeout_bounds_the_opening_and_each_silence_and_not_the_consumer() {
    let (sandbox, openings) = (Sandbox::with_executor_clock(), RefCell::new(Vec::new()));
    let mut items = resuming!(
        max = 1,
        base = "0s",
        timeout = "5s",
        from = 0,
        next = |at, _| *at += 1,
        async |at| {
            openings
                .borrow_mut()
                .push((at, sandbox.elapsed().as_secs()));
            let is_first = openings.borrow().len() == 1;
            sleep(secs(if is_first { 99 } else { 4 })).await;
            io::Result::Ok(slow(at, &[4, 4, 99]))
        }
    );
    for number in 0..2 {
        assert_eq!(items.next().await.unwrap().unwrap(), number);
        sleep(secs(100)).await;
    }
    assert_eq!(
        items.next().await.unwrap().unwrap_err().kind(),
        ErrorKind::TimedOut
    );
    assert_eq!(openings.take(), [(0, 0), (0, 5), (2, 5 + 4 + 2 * 104 + 5)]);
}

#[tokio::test(start_paused = true)]
async fn nor_does_it_count_the_time_in_another_branch_of_a_select() {
    let first_item = async |pauses: &[u64]| {
        let mut items = resuming!(
            max = 0,
            timeout = "10s",
            from = 0,
            next = |at, _| *at += 1,
            async |at| {
                slow(0, &[1; 6]).count().await;
                io::Result::Ok(slow(at, pauses).skip(pauses.len() - 1))
            }
        );
        loop {
            tokio::select! {
                item = items.next() => break item.unwrap().map_err(|error| error.kind()),
                () = sleep(ms(1)) => sleep(secs(15)).await,
            }
        }
    };
    assert_eq!(
        (first_item(&[1; 9]).await, first_item(&[1_000]).await),
        (Ok(8), Err(ErrorKind::TimedOut))
    );
}

#[tokio::test(start_paused = true)]
async fn a_dropped_next_loses_no_item_and_the_stream_can_move_to_a_task() {
    let pauses = vec![1; 50];
    let mut items = assert_send(resuming!(
        from = 0,
        next = |at, _| *at += 1,
        async move |at| {
            let reset = stream::iter([Err(io::Error::from(ErrorKind::ConnectionReset))]);
            io::Result::Ok(
                slow(at, &pauses)
                    .take(7)
                    .chain(reset.take(usize::from(at < 49))),
            )
        }
    ));
    let task = tokio::spawn(async move {
        let mut got = Vec::new();
        loop {
            match tokio::time::timeout(ms(30), items.try_next())
                .await
                .map(Result::unwrap)
            {
                Ok(Some(number)) => got.push(number),
                Ok(None) => return got,
                Err(_) => {}
            }
        }
    });
    assert_eq!(task.await.unwrap(), Vec::from_iter(0..50));
}

#[test]
fn an_item_allocates_nothing_and_its_error_converts() {
    let mut items = resuming!(
        timeout = "1s",
        from = 0,
        next = |at, _| *at += 1,
        async |at: u32| -> anyhow::Result<_> { Ok(stream::iter(numbers(at, 1_001, 1_001))) }
    );
    items.next().now_or_never().unwrap().unwrap().unwrap();
    let rest = allocation_counter::measure(|| {
        assert_eq!(
            items.by_ref().take(1_000).count().now_or_never(),
            Some(1_000)
        )
    });
    assert_eq!(rest.count_total, 0);
}

#[tokio::test]
async fn the_check_cuts_it_at_each_item_and_so_finds_a_wrong_cursor() {
    check_retries(async || {
        let open = async |at| io::Result::Ok(stream::iter(numbers(at, 5, 9)));
        retry_runtime::resuming!(from = 0, next = |at, n| *at = n + 1, async |at| open(at)
            .await)
        .try_collect::<Vec<_>>()
        .await
    })
    .await;
    let off_by_one = || -> io::Result<Vec<_>> {
        retry_runtime::resuming!(from = 0, next = |at, n| *at = *n, |at| io::Result::Ok(
            numbers(at, 3, 9)
        ))
        .collect()
    };
    let panic = std::panic::catch_unwind(|| check_retries_blocking(off_by_one)).unwrap_err();
    assert!(
        panic
            .downcast::<String>()
            .unwrap()
            .contains("found: Ok([0, 0, 1, 2])")
    );
}
