//! What an override may not do to a function.

use retry_runtime::{Jitter, Policy, overrides};
use support::*;

#[both]
async fn only_its_exact_name_gives_a_retry_to_a_function_that_has_none() {
    #[retry(name = "app::charge", max = 0)]
    async fn charge(flaky: &Flaky) -> std::io::Result<u32> {
        flaky.call()
    }
    for (name, runs) in [("app::*", 1), ("*", 1), ("app::charge", 3)] {
        let (_sandbox, flaky) = (Sandbox::enter(), Flaky::dead());
        overrides::set(name, "max = 2").unwrap();
        charge(&flaky).await.unwrap_err();
        assert_eq!(flaky.runs(), runs, "{name}");
    }
}

#[both]
async fn a_backoff_closure_is_never_asked_past_the_written_max() {
    #[retry(name = "scheduled", max = retries, backoff = |retry| ms([1, 5, 20][..retries][retry as usize]))]
    async fn scheduled(retries: usize) -> Option<()> {
        None
    }
    for (retries, waits) in [(3, [1, 5, 20, 20, 20]), (0, [100, 200, 400, 800, 1600])] {
        let sandbox = Sandbox::enter();
        overrides::set("scheduled", "max = 5").unwrap();
        scheduled(retries).await;
        assert_eq!(sandbox.waits(), waits.map(ms));
    }
}

#[both]
async fn a_backoff_closure_gets_the_jitter_that_a_policy_has_written_and_no_other() {
    #[retry(policy = policy, max = 20, backoff = |_| secs(1))]
    async fn scheduled(policy: Policy) -> Option<()> {
        None
    }
    for (policy, has_jitter) in [
        (Policy::new().jitter(Jitter::Full), true),
        (Policy::new(), false),
    ] {
        let sandbox = Sandbox::enter();
        scheduled(policy).await;
        assert_eq!(
            sandbox.waits().iter().any(|wait| *wait != secs(1)),
            has_jitter
        );
    }
}
