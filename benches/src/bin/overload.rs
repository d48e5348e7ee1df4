//! The scenarios of the experiment `overload`, for our limiter and for tower-resilience's retry and
//! adaptive limiter.

#[path = "../../experiments/overload/scenario.rs"]
#[expect(dead_code, reason = "nothing is drawn here")]
mod scenario;

use std::io;
use std::time::Duration;

use retry_runtime::retry;
use scenario::{Client, Results, SCENARIOS, Scenario};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout, timeout_at};
use tower::{Service, ServiceBuilder, ServiceExt, service_fn};
use tower_resilience::adaptive::{AdaptiveLimiterLayer, Aimd, ConcurrencyAlgorithm, Vegas};
use tower_resilience::retry::RetryLayer;

const TIMEOUT: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(3);

#[retry(max = 1, timeout = "1s", deadline = "3s", limiter = service)]
async fn ours(client: Client, service: &'static str) -> io::Result<()> {
    client.request().await
}

/// `retry(adaptive(timeout))` under the deadline. A call gives up if it has had no permit after
/// `patience`.
async fn peer(
    scenario: Scenario,
    algorithm: impl ConcurrencyAlgorithm + 'static,
    patience: Duration,
) -> io::Result<JoinHandle<Results>> {
    let attempt = |client: Client| async move {
        timeout(TIMEOUT, client.request())
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or(())
    };
    let service = ServiceBuilder::new()
        .layer(RetryLayer::builder().max_attempts(2).build())
        .map_err(drop)
        .layer(AdaptiveLimiterLayer::new(algorithm))
        .service(service_fn(attempt));
    Ok(tokio::spawn(scenario.run(
        scenario.connect().await?,
        move |client| {
            let (mut service, deadline) = (service.clone(), Instant::now() + DEADLINE);
            async move {
                let call = async {
                    timeout(patience, service.ready())
                        .await
                        .ok()?
                        .ok()?
                        .call(client)
                        .await
                        .ok()
                };
                timeout_at(deadline, call)
                    .await
                    .is_ok_and(|answer| answer.is_some())
            }
        },
    )))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut runs = Vec::new();
    for scenario in SCENARIOS {
        let call = move |client| async move { ours(client, scenario.title).await.is_ok() };
        // For one who knows the service: room for a queue of 300 ms, gentle cuts, and a second left
        // for the attempt.
        let tuned = Aimd::builder()
            .latency_threshold(TIMEOUT / 2)
            .decrease_factor(0.9)
            .max_limit(90)
            .build()?;
        runs.push([
            (
                "retry-runtime",
                tokio::spawn(scenario.run(scenario.connect().await?, call)),
            ),
            (
                "tower-resilience, AIMD",
                peer(scenario, Aimd::builder().build()?, DEADLINE).await?,
            ),
            (
                "tower-resilience, Vegas",
                peer(scenario, Vegas::builder().build()?, DEADLINE).await?,
            ),
            (
                "tower-resilience, tuned",
                peer(scenario, tuned, DEADLINE - TIMEOUT).await?,
            ),
        ]);
    }
    for (scenario, row) in SCENARIOS.iter().zip(runs) {
        println!("{}", scenario.title);
        for (name, run) in row {
            println!("  {name:<24} {:.1}%", 100.0 * run.await?.score);
        }
    }
    Ok(())
}
