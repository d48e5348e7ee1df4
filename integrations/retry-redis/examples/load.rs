//! What 10, 100 and 1,000 members cost a store that nothing else uses. Each member is a thread with
//! its own connection.

use std::error::Error;
use std::time::{Duration, Instant};

use retry_redis::Fleet;
use retry_runtime::{Limiter, LimiterConfig, retrying};

const SPAN: Duration = Duration::from_secs(4);

fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args()
        .nth(1)
        .ok_or("give the URL of a store, such as redis://127.0.0.1:6379")?;
    let mut store = redis::Client::open(&*url)?.get_connection()?;
    println!("members  calls a second  commands a second  share of a core");
    for (members, pause) in [10, 100, 1_000]
        .into_iter()
        .flat_map(|members| [(members, SPAN), (members, SPAN / 400)])
    {
        let config = LimiterConfig::new().rate(1_000_000, Duration::from_secs(1));
        let limiters =
            Vec::from_iter((0..members).map(|_| Limiter::new(&format!("load-{members}"), config)));
        let join =
            |limiter: &Limiter| Fleet::new(&url).map(|fleet| fleet.share(limiter.clone()).start());
        let _memberships = limiters.iter().map(join).collect::<Result<Vec<_>, _>>()?;
        std::thread::sleep(Duration::from_secs(2));

        let (before, start, mut calls) = (usage(&mut store)?, Instant::now(), 0);
        while start.elapsed() < SPAN {
            calls += limiters
                .iter()
                .filter_map(|limiter| retrying!(limiter = limiter, || Some(())))
                .count();
            std::thread::sleep(pause);
        }
        let (after, seconds) = (usage(&mut store)?, start.elapsed().as_secs_f64());
        let [calls, commands, cpu] =
            [calls as f64, after.0 - before.0, after.1 - before.1].map(|total| total / seconds);
        println!(
            "{members:7}  {calls:14.0}  {commands:17.0}  {:14.1}%",
            100.0 * cpu
        );
    }
    Ok(())
}

/// The commands that the store has run, those inside scripts included, and its CPU seconds.
fn usage(store: &mut redis::Connection) -> Result<(f64, f64), Box<dyn Error>> {
    let info: redis::InfoDict = redis::cmd("INFO").query(store)?;
    let read = |name| info.get::<f64>(name).ok_or("INFO lacks a figure");
    Ok((
        read("total_commands_processed")?,
        read("used_cpu_sys")? + read("used_cpu_user")?,
    ))
}
