//! Retries add up, and do not multiply.

use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::on::Transient;
use support::*;

#[also_as_block]
#[both]
async fn the_outermost_layer_still_makes_all_its_attempts() {
    #[retry]
    async fn repository(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    #[retry]
    async fn service(flaky: &Flaky) -> io::Result<u32> {
        repository(flaky).await
    }
    #[retry(attempt = attempt)]
    async fn handler(flaky: &Flaky) -> Result<u32, u32> {
        service(flaky).await.map_err(|_| attempt.number())
    }
    let _sandbox = Sandbox::enter();
    for _ in 0..2 {
        let flaky = Flaky::dead();
        assert_eq!((handler(&flaky).await, flaky.runs()), (Err(4), 10));
    }
    assert_eq!(handler(&Flaky::failing(9)).await, Ok(10));
}

#[test]
fn a_recursive_walk_with_one_bad_link_does_not_explode() {
    #[retry]
    fn walk(depth: u32, folders: &Flaky) -> io::Result<u32> {
        folders.call()?;
        if depth == 8 {
            Err(ErrorKind::NotFound.into())
        } else {
            walk(depth + 1, folders)
        }
    }
    let (_sandbox, folders) = (Sandbox::enter(), Flaky::failing(0));
    walk(0, &folders).unwrap_err();
    assert_eq!(
        folders.runs(),
        12 + 3 * 9,
        "the last folder and the root retry"
    );
}

#[both]
async fn a_success_ends_the_hold_so_a_long_job_completes() {
    #[retry]
    async fn step(outage: &Flaky, dice: &mut Rng) -> io::Result<u32> {
        if dice.random_ratio(1, 20) {
            Err(ErrorKind::ConnectionReset.into())
        } else {
            outage.call()
        }
    }
    #[retry]
    async fn job(outage: &Flaky, dice: &mut Rng) -> io::Result<()> {
        for _ in 0..1_000 {
            step(outage, dice).await?;
        }
        Ok(())
    }
    let _sandbox = Sandbox::enter();
    for seed in 0..20 {
        job(&Flaky::failing(4), &mut rng(seed)).await.unwrap();
    }
}

#[both]
async fn a_hold_is_for_the_function_that_gave_up_and_not_for_those_that_it_calls() {
    #[retry]
    async fn fetch(requests: &mut u32) -> io::Result<()> {
        *requests += 1;
        if *requests <= 7 || requests.is_multiple_of(100) {
            Err(ErrorKind::ConnectionReset.into())
        } else {
            Ok(())
        }
    }
    #[retry]
    async fn fetch_all(requests: &mut u32) -> io::Result<()> {
        for _ in 0..1_000 {
            fetch(requests).await?;
        }
        Ok(())
    }
    #[retry(max = 1)]
    async fn job(requests: &mut u32) -> io::Result<()> {
        fetch_all(requests).await
    }
    let (_sandbox, mut requests) = (Sandbox::enter(), 0);
    job(&mut requests).await.unwrap();
    assert_eq!(requests, 7 + 1_000 + 10);
}

#[both]
async fn conflicts_add_up_too() {
    #[retry(max = 10)]
    async fn repository(row: &Flaky) -> io::Result<u32> {
        row.call().map_err(|_| ErrorKind::Deadlock.into())
    }
    let (_sandbox, row) = (Sandbox::enter(), Flaky::dead());
    retrying!(async || retrying!(async || repository(&row).await).await)
        .await
        .unwrap_err();
    assert_eq!(row.runs(), 17);
}

#[test]
fn a_fan_out_to_good_and_bad_keys_does_not_multiply() {
    #[retry]
    fn fetch(is_good: bool, requests: &Flaky) -> Option<()> {
        requests.call().ok().filter(|_| is_good).map(drop)
    }
    macro_rules! layers {
        ($($name:ident calls $next:ident),*) => {$(
            #[retry]
            fn $name(is_good: bool, requests: &Flaky) -> Option<()> {
                $next(true, requests)?;
                if is_good { Some(()) } else { $next(false, requests) }
            }
        )*};
    }
    layers!(one calls two, two calls three, three calls four, four calls fetch);
    let (_sandbox, requests) = (Sandbox::enter(), Flaky::failing(0));
    assert_eq!(one(false, &requests), None);
    assert!(requests.runs() <= 128, "{}", requests.runs());
}

#[both]
async fn after_a_relapse_it_takes_ten_successes_in_a_row_to_lift_a_hold() {
    #[retry]
    async fn fetch(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    async fn attempts_of_a_bad_call() -> u32 {
        let bad = Flaky::dead();
        fetch(&bad).await.unwrap_err();
        bad.runs()
    }
    let (_sandbox, mut attempts) = (Sandbox::enter(), Vec::new());
    let successes_before: [&[u32]; 4] = [&[0], &[0, 1], &[1, 9, 9, 10], &[9]];
    let job = retrying!(keep(attempts), async |attempt| {
        for &successes in successes_before[attempt.number() as usize - 1] {
            for _ in 0..successes {
                fetch(&Flaky::failing(0)).await.unwrap();
            }
            attempts.push(attempts_of_a_bad_call().await);
        }
        None::<()>
    });
    assert_eq!(job.await, None);
    assert_eq!(attempts, [4, 1, 4, 1, 1, 1, 4, 1]);
}

#[test]
fn a_job_retries_though_its_helper_has_given_up_on_an_optional_step() {
    #[retry]
    fn with_retry<T>(operation: impl Fn() -> io::Result<T>) -> io::Result<T> {
        operation()
    }
    let (_sandbox, cache, service) = (Sandbox::enter(), Flaky::dead(), Flaky::failing(3));
    let job = with_retry(|| {
        with_retry(|| Ok(()))?;
        _ = with_retry(|| cache.call());
        service.call()
    });
    assert_eq!(
        (job.unwrap(), cache.runs()),
        (4, 4 + 3),
        "no success lifts the hold on its own function"
    );
}

#[also_as_block]
#[both]
async fn a_hold_does_not_cut_a_poll_short() {
    #[retry(max = 4, until = |run| *run >= 6)]
    async fn poll(status: &Flaky) -> io::Result<u32> {
        status.call()
    }
    let (_sandbox, outage, status) = (Sandbox::enter(), Flaky::dead(), Flaky::failing(0));
    status.call().unwrap();
    let job = retrying!(max = 1, async |attempt| poll(if attempt.number() == 1 {
        &outage
    } else {
        &status
    })
    .await);
    assert_eq!(job.await.unwrap(), 6);
}

#[both]
async fn two_functions_of_one_name_are_held_apart() {
    #[retry(name = "db", max = 1)]
    async fn first(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    #[retry(name = "db")]
    async fn second(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    let (_sandbox, dead, recovering) = (Sandbox::enter(), Flaky::dead(), Flaky::failing(3));
    let job = retrying!(max = 1, async |attempt| match attempt.number() {
        1 => first(&dead).await,
        _ => second(&recovering).await,
    });
    assert_eq!(job.await.unwrap(), 4);
}

#[both]
async fn under_outer_its_own_filters_alone_decide() {
    #[retry]
    async fn cached(cache: &Flaky) -> Option<u32> {
        cache.call().ok()
    }
    #[retry(on = Transient, nested = "outer")]
    async fn load(cache: &Flaky, kind: ErrorKind) -> io::Result<u32> {
        cached(cache)
            .await
            .ok_or(io::Error::new(kind, "None of the columns match"))
    }
    let _sandbox = Sandbox::enter();
    for (kind, runs) in [(ErrorKind::InvalidData, 1), (ErrorKind::TimedOut, 4)] {
        let cache = Flaky::dead();
        load(&cache, kind).await.unwrap_err();
        assert_eq!(cache.runs(), runs);
    }
}

#[both]
async fn on_retry_also_runs_when_the_retry_is_left_to_a_caller() {
    #[retry(on_retry = |_, info| { *token = "fresh"; seen.push((info.attempt(), info.max_attempts(), info.wait())) })]
    async fn publish(
        token: &mut &'static str,
        seen: &mut Vec<(u32, Option<u32>, Duration)>,
    ) -> Result<(), u16> {
        if *token == "fresh" { Ok(()) } else { Err(401) }
    }
    let (_sandbox, mut token, mut seen) = (Sandbox::enter(), "expired", Vec::new());
    for expected in [Err(401), Ok(())] {
        let tick = retrying!(max = 0, nested = "outer", keep(seen), async || publish(
            &mut token, &mut seen
        )
        .await);
        assert_eq!(tick.await, expected);
    }
    assert_eq!(seen, [(1, Some(4), Duration::ZERO)]);

    let mut hooks = 0;
    retrying!(nested = "inner", on_retry = |_, _| hooks += 1, async || {
        retrying!(async || None::<()>).await
    })
    .await;
    assert_eq!(hooks, 0, "this retry is left to the call inside");
}
