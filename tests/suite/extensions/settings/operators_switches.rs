//! Switches that do what they are told, and say when they miss.

use std::time::Duration;

use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, Limiter, Policy, RetryState, Settings, overrides,
};
use support::*;

fn runs(name: &'static str, policy: Policy) -> u32 {
    let flaky = Flaky::failing(50);
    let _ = retrying!(name = name, policy = policy, || flaky.call());
    flaky.runs()
}

fn yaml(text: &str) -> Result<Settings, String> {
    serde_norway::from_str(text).map_err(|error| error.to_string())
}

#[test]
fn at_most_lowers_max_and_never_raises_it() {
    let (policy, _sandbox) = (Policy::new(), Sandbox::enter());
    let all =
        || [policy.max(0), policy.max(5), policy.forever()].map(|policy| runs("app::save", policy));
    for (name, text, expected) in [
        ("app::*", "at_most = 1", [1, 2, 51]),
        ("app::*", "AT-MOST='0'", [1, 1, 51]),
        ("app::*", "at_most = 2, max = 9", [1, 3, 51]),
        ("app::save", "at_most = 9", [1, 6, 10]),
    ] {
        overrides::set(name, text).unwrap();
        assert_eq!(all(), expected, "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_override_changes_a_timeout_from_the_first_attempt_on_and_adds_none() {
    #[retry(name = "slow", max = 2, base = "0s", timeout = timeout, hedge = hedge, on_retry = |_, _| between())]
    async fn slow(timeout: Option<Duration>, hedge: Option<Duration>, between: fn()) -> Option<()> {
        tokio::time::sleep(secs(100)).await;
        Some(())
    }
    let cases: [(_, _, fn(), u64); 4] = [
        (Some(secs(1)), None, || (), 21),
        (Some(secs(1)), None, || overrides::clear(), 9),
        (Some(secs(1)), Some(secs(2)), || (), 16),
        (None, None, || (), 100),
    ];
    for (timeout, hedge, between, expected) in cases {
        let sandbox = Sandbox::with_executor_clock();
        overrides::set("*", "timeout = 7s").unwrap();
        slow(timeout, hedge, between).await;
        assert_eq!(sandbox.elapsed(), secs(expected));
    }
    let (sandbox, hang) = (
        Sandbox::with_executor_clock(),
        std::future::pending::<Option<()>>,
    );
    overrides::set("*", "Timeout = '1.5 s'").unwrap();
    retrying!(max = 0, timeout = "1h", async || hang().await).await;
    assert_eq!(sandbox.elapsed(), ms(1_500));
}

#[test]
fn the_longest_of_many_prefixes_is_found() {
    let (_sandbox, mut rng) = (Sandbox::enter(), rng(1));
    let mut word = |most| {
        String::from_iter(
            (0..rng.random_range(0..most)).map(|_| pick(&mut rng, &['a', 'b', 'é', 'è'])),
        )
    };
    let prefixes: Vec<_> = (0..40).map(|_| word(6)).collect();
    for prefix in &prefixes {
        overrides::set(&format!("{prefix}*"), &format!("max = {}", prefix.len())).unwrap();
    }
    for name in (0..300).map(|_| &*word(8).leak()) {
        let longest = prefixes
            .iter()
            .filter(|prefix| name.starts_with(*prefix))
            .map(|prefix| prefix.len() as u32)
            .max();
        assert_eq!(
            runs(name, Policy::new().max(30)) - 1,
            longest.unwrap_or(30),
            "{name}"
        );
    }
}

#[test]
fn a_null_entry_is_left_out() {
    let _sandbox = Sandbox::enter();
    Breaker::named("db").configure(BreakerConfig::new().failures(100));
    let limiter = api_limiter(retry_runtime::LimiterConfig::new().concurrency(3));
    yaml(
        "{overrides: {'*': max = 0, save: }, breakers: {db: }, budgets: {db: }, limiters: {api: \
         {rate: }}}",
    )
    .unwrap()
    .apply();
    (0..9).for_each(|_| _ = retrying!(breaker = "db", || None::<()>));
    assert_eq!(
        (
            runs("save", Policy::new()),
            Breaker::named("db").state(),
            limiter.concurrency()
        ),
        (1, BreakerState::Closed, 3)
    );
}

#[test]
fn the_stored_file_with_every_later_key_applies() {
    let _sandbox = Sandbox::enter();
    yaml(include_str!("../../../stored/every_key.yaml"))
        .unwrap()
        .apply();
    assert_eq!(
        ["app::feed", "app::db::save", "app::db::load"].map(|name| runs(name, Policy::new())),
        [51, 1, 2]
    );
    let refused = |name: &'static str| {
        retrying!(
            breaker = name,
            open_error = |open| Some(open.retry_in()),
            || Err::<(), Option<Duration>>(None)
        )
        .ok();
        retrying!(
            breaker = name,
            open_error = |open| Some(open.retry_in()),
            || Ok::<_, Option<Duration>>(())
        )
        .unwrap_err()
    };
    assert_eq!(
        ["db", "api.example.com", "payments"].map(refused),
        [10, 10, 30].map(|seconds| Some(secs(seconds)))
    );
    assert_eq!(Limiter::named("api").concurrency(), 20);
}

#[test]
fn a_mistake_gets_a_message_that_names_its_cause() {
    let toml = |text| toml::from_str::<Settings>(text).unwrap_err().to_string();
    let set = |text| overrides::set("app::*", text).unwrap_err().to_string();
    for (error, cause) in [
        (
            toml("[breakers.api.example.com]\nfailures = 3"),
            r#"`[breakers."api.example.com"]`"#,
        ),
        (
            toml("[limiters.s3.eu]\nrate = '1/s'"),
            r#"`[limiters."s3.eu"]`"#,
        ),
        (
            yaml("breakers: {a: &a {probes: 1}, b: {<<: [*a, *a]}}").unwrap_err(),
            "merge key",
        ),
        (toml("[breakers]\nfailures = 3"), "`[breakers.NAME]`"),
        (set("atmost = 1"), "`at_most`"),
        (set("at_most = -1"), "`at_most = -1`"),
        (set("timeout = 5"), "unit"),
        (set("timeout = 0s"), "zero"),
        (
            "at_most = 1".parse::<Policy>().unwrap_err().to_string(),
            "`at_most = 1`",
        ),
    ] {
        assert!(error.contains(cause), "{error}");
    }
}

#[expect(dead_code, reason = "it is known all the same")]
mod never_called {
    use support::*;

    struct Store;

    impl Store {
        #[retry(breaker = "catalog-db", budget = "catalog-share")]
        fn persist<T>(&self, _: T) -> Option<()> {
            retrying!(name = "catalog::block", limiter = "catalog-api", || None)
        }
    }
}

#[test]
fn names_that_match_nothing_are_reported_with_the_nearest() {
    let unmatched = |text: &str| {
        Vec::from_iter(
            yaml(text)
                .unwrap()
                .unmatched()
                .iter()
                .map(ToString::to_string),
        )
    };
    let known = "overrides: \
                 {suite::extensions::settings::operators_switches::never_called::persist: '', \
                 'catalog::*': '', '*': ''}
breakers: {catalog-db: {}}
budgets: {catalog-share: {}}
limiters: {catalog-api: {}}";
    assert_eq!(unmatched(known), [""; 0]);
    for (text, what, name, nearest) in [
        (
            "overrides",
            "function",
            "suite::extensions::settings::operators_switches::never_called::Store::persist",
            "suite::extensions::settings::operators_switches::never_called::persist",
        ),
        ("overrides", "function", "catalgo::*", "catalog::block"),
        ("breakers", "breaker", "catalog-api", "catalog-db"),
        ("budgets", "budget", "Catalog-share", "catalog-share"),
        ("limiters", "limiter", "catalog-apj", "catalog-api"),
    ] {
        let expected =
            format!("`{name}`: no {what} is known by this name; the nearest is `{nearest}`");
        assert_eq!(unmatched(&format!("{text}: {{'{name}': ''}}")), [expected]);
    }

    let (_sandbox, name) = (Sandbox::enter(), "computed-once");
    let computed = "{overrides: {computed-once: '', state-once: ''}, budgets: {computed-once: {}}}";
    assert_eq!(unmatched(computed).len(), 3);
    retrying!(name = name, budget = name, || Some(()));
    drop(RetryState::new("state-once", Policy::new()));
    assert_eq!(unmatched(computed), [""; 0]);
}
