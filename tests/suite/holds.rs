//! Retries add up, and do not multiply.

use std::io::{self, ErrorKind};

use retry_runtime::on::ConflictError;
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
        if depth == 8 { Err(ErrorKind::NotFound.into()) } else { walk(depth + 1, folders) }
    }
    let (_sandbox, folders) = (Sandbox::enter(), Flaky::failing(0));
    walk(0, &folders).unwrap_err();
    assert_eq!(folders.runs(), 12);
}

#[both]
async fn a_success_ends_the_hold_so_a_long_job_completes() {
    #[retry]
    async fn step(outage: &Flaky, dice: &mut Rng) -> io::Result<u32> {
        if dice.random_ratio(1, 20) { Err(ErrorKind::ConnectionReset.into()) } else { outage.call() }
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

#[also_as_block]
#[both]
async fn a_hold_cuts_short_neither_a_poll_nor_a_conflict() {
    #[retry(max = 9, until = |run| *run >= 5)]
    async fn poll(status: &Flaky) -> io::Result<u32> {
        status.call()
    }
    #[retry(max = 9)]
    async fn contend(row: &Flaky) -> io::Result<u32> {
        row.call().map_err(|_| ErrorKind::Deadlock.into())
    }
    #[retry(max = 0)]
    async fn stage(outage: &Flaky) -> io::Result<u32> {
        outage.call()?;
        Ok(poll(&Flaky::failing(0)).await? + contend(&Flaky::failing(5)).await?)
    }
    #[retry(max = 1)]
    async fn job(outage: &Flaky) -> io::Result<u32> {
        stage(outage).await
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(job(&Flaky::failing(1)).await.unwrap(), 5 + 6);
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

#[also_as_block]
#[both]
async fn outer_retries_what_the_call_that_it_silenced_would_have() {
    #[retry(on = ErrorKind::ConnectionRefused)]
    async fn cached(cache: &Flaky) -> anyhow::Result<u32> {
        Ok(cache.call()?)
    }
    macro_rules! runs {
        (|$result:ident| $then:expr, $($options:tt)*) => {{
            #[retry(on = ConflictError, nested = "outer", $($options)*)]
            async fn order(cache: &Flaky) -> anyhow::Result<u32> {
                let $result = cached(cache).await;
                $then
            }
            let cache = Flaky::dead();
            order(&cache).await.unwrap_err();
            cache.runs()
        }};
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(runs!(|result| result,), 4);
    assert_eq!(runs!(|result| result.map_err(|error| error.context("reading the price")),), 4);
    assert_eq!(runs!(|result| result.or_else(|_| anyhow::bail!("out of stock")),), 1);
    assert_eq!(runs!(|result| result, except = ErrorKind::ConnectionRefused), 1);
    assert_eq!(runs!(|result| result, when = |_| false), 1);
}
