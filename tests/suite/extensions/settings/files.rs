//! Overrides, and settings files.

use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, BudgetConfig, Policy, Settings, overrides,
};
use support::*;

#[retry(name = "app::db::save", max = 2, base = "1s", jitter = "none", on_retry = |_, _| between())]
fn save(between: fn()) -> Option<()> {
    None
}

/// The waits of one failing call, in seconds.
fn waits(sandbox: &Sandbox) -> Vec<u64> {
    let before = sandbox.waits().len();
    save(|| {});
    sandbox.waits()[before..]
        .iter()
        .map(|wait| wait.as_secs())
        .collect()
}

#[test]
fn the_longest_match_is_laid_over_the_attribute() {
    let sandbox = Sandbox::enter();
    let steps: [(&str, &str, &[u64]); 7] = [
        ("app::db::save::*", "max = 0", &[1, 2]),
        ("app::db", "max = 0", &[1, 2]),
        ("app::db::*", "max = 0", &[]),
        ("*", "max = 9", &[]),
        ("app::db::save*", "base = 5s", &[5, 10]),
        ("app::db::save", "", &[1, 2]),
        (
            "app::db::save",
            "attempts = 4, backoff = linear",
            &[1, 2, 3],
        ),
    ];
    for (name, text, expected) in steps {
        overrides::set(name, text).unwrap();
        assert_eq!(waits(&sandbox), expected, "after {name}");
    }
    assert!(overrides::remove("app::db::save"));
    assert_eq!(waits(&sandbox), [5, 10]);
    overrides::clear();
    assert_eq!(waits(&sandbox), [1, 2]);
}

#[test]
fn the_off_switch_reaches_a_call_in_flight() {
    let sandbox = Sandbox::enter();
    save(|| overrides::set("app::*", "max = 0").unwrap());
    assert_eq!(sandbox.waits(), [secs(1)]);
}

#[both]
async fn a_process_wide_override_changes_a_computed_policy_too() {
    #[retry(name = "process_wide", policy = policy)]
    async fn call(flaky: &Flaky, policy: Policy) -> Option<u32> {
        flaky.call().ok()
    }
    overrides::set("process_wide", "max = 7, base = 0s").unwrap();
    assert_eq!(
        call(&Flaky::failing(7), Policy::new().max(0)).await,
        Some(8)
    );
}

#[test]
fn a_refused_override_leaves_the_old_one() {
    let sandbox = Sandbox::enter();
    overrides::set("app::*", "max = 1").unwrap();
    for (name, text) in [
        ("app::*", "max = 0, base = 5"),
        ("app::*", "deadline = 1s"),
        ("app::*::save", ""),
        (" ", ""),
    ] {
        assert!(overrides::set(name, text).is_err(), "{name}: {text}");
    }
    assert_eq!(waits(&sandbox), [1]);
}

#[test]
fn each_config_loads_from_toml_json_yaml_and_a_string() {
    fn load<T: serde::de::DeserializeOwned + PartialEq + std::fmt::Debug>(
        expected: T,
        pairs: &[(&str, &str)],
    ) {
        let join = |line: fn(&str, &str) -> String, between: &str| {
            pairs
                .iter()
                .map(|(key, value)| line(key, value))
                .collect::<Vec<_>>()
                .join(between)
        };
        let toml = join(|key, value| format!("{key} = {value}"), "\r\n");
        let json = format!(
            "{{{}}}",
            join(|key, value| format!("\"{key}\": {value}"), ",")
        );
        let yaml = join(
            |key, value| format!("{key}: {}", value.trim_matches('"')),
            "\n",
        );
        let environment = join(
            |key, value| format!("{} = \"{}\"", key.to_uppercase(), value.trim_matches('"')),
            "\n",
        );
        assert_eq!(toml::from_str::<T>(&toml).unwrap(), expected);
        assert_eq!(toml::from_str::<T>(&environment).unwrap(), expected);
        assert_eq!(serde_json::from_str::<T>(&json).unwrap(), expected);
        assert_eq!(serde_norway::from_str::<T>(&yaml).unwrap(), expected);
        assert_eq!(serde_json::from_value::<T>(toml.into()).unwrap(), expected);
    }
    load(
        Policy::new().max(5).base(ms(50)).factor(1.5),
        &[("max", "5"), ("base", "\"50 ms\""), ("factor", "1.5")],
    );
    load(
        BudgetConfig::new().ratio(0.1).min_calls(0),
        &[("ratio", "0.1"), ("min_calls", "0")],
    );
    load(
        BudgetConfig::new().ratio(1.5).window(secs(60)),
        &[("ratio", "\"150%\""), ("window", "\"1m\"")],
    );
    let breaker = BreakerConfig::new()
        .failures(2)
        .failure_rate(0.25)
        .min_calls(3)
        .probes(4)
        .successes(5)
        .max_keys(6);
    load(
        breaker
            .window(secs(7))
            .slow_call(secs(8))
            .cooldown(secs(9))
            .max_cooldown(secs(10)),
        &[
            ("failures", "2"),
            ("failure_rate", "\"25%\""),
            ("min_calls", "3"),
            ("probes", "4"),
            ("successes", "5"),
            ("max_keys", "6"),
            ("window", "\"7s\""),
            ("slow_call", "\"8s\""),
            ("cooldown", "\"9s\""),
            ("max_cooldown", "\"10s\""),
        ],
    );
}

/// These files stand for the ones that users have saved. They must go on loading, unchanged.
#[test]
fn stored_files_apply_overrides_breakers_and_budgets() {
    #[retry(max = 9, breaker = "db", budget = "db")]
    fn guarded(flaky: &Flaky) -> Option<u32> {
        flaky.call().ok()
    }
    let files: [Settings; 3] = [
        toml::from_str(include_str!("../../../stored/settings.toml")).unwrap(),
        serde_json::from_str(include_str!("../../../stored/settings.json")).unwrap(),
        serde_norway::from_str(include_str!("../../../stored/settings.yaml")).unwrap(),
    ];
    for settings in files {
        let sandbox = Sandbox::enter();
        overrides::set("app::db::save", "max = 0").unwrap();
        settings.apply();
        assert_eq!(
            waits(&sandbox),
            [5],
            "the file replaces every earlier override"
        );
        let flaky = Flaky::dead();
        guarded(&flaky);
        assert_eq!(
            (flaky.runs(), Breaker::named("db").state()),
            (2, BreakerState::Closed)
        );
        guarded(&flaky);
        assert_eq!(
            (flaky.runs(), Breaker::named("db").state()),
            (3, BreakerState::Open)
        );
    }
}

fn apply(text: &str) {
    serde_norway::from_str::<Settings>(text).unwrap().apply();
}

#[retry(max = 9, breaker = Breaker::named(breaker))]
fn requests_in_outage(breaker: &str, service: &Flaky) -> Option<u32> {
    service.call().ok()
}

fn requests(breaker: &str) -> u32 {
    let service = Flaky::dead();
    requests_in_outage(breaker, &service);
    service.runs()
}

#[test]
fn a_file_forces_a_breaker_until_one_no_longer_says_so() {
    let forcing: Settings = toml::from_str(include_str!("../../../stored/force.toml")).unwrap();
    for (lifting, after) in [
        ("{}", [2, 1]),
        ("breakers: {db: {failures: 3}, search: {force: }}", [3, 1]),
    ] {
        let sandbox = Sandbox::enter();
        Breaker::named("db").configure(BreakerConfig::new().failures(2));
        (0..3).for_each(|_| forcing.apply());
        assert_eq!(
            sandbox.events().len(),
            1,
            "applying it again changes nothing"
        );
        assert_eq!(["db", "search"].map(requests), [0, 10]);
        apply(lifting);
        assert_eq!(["db", "search"].map(requests), after);
        apply(lifting);
        assert_eq!(
            ["db", "search"].map(requests),
            [0, 0],
            "they opened by themselves, and stay so"
        );
    }
}

#[test]
fn a_file_never_lifts_what_the_program_forced() {
    let _sandbox = Sandbox::enter();
    Breaker::named("db").force_open();
    for (text, sent) in [
        ("{}", 0),
        ("breakers: {db: ' Force = \"CLOSED\" '}", 10),
        ("{}", 0),
    ] {
        apply(text);
        assert_eq!(requests("db"), sent, "{text}");
    }
}

#[test]
fn a_config_of_its_own_refuses_force() {
    let error = toml::from_str::<BreakerConfig>("force = 'open'")
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("`force = open`: a `BreakerConfig` cannot hold this"),
        "{error}"
    );
}

#[test]
fn a_file_with_one_mistake_is_refused_whole_and_says_where() {
    let cases = [
        (
            "[budgets.db]\nratio = 20",
            r#"in budgets."db", `ratio = 20`: a bare number above 1 is ambiguous; write "20%""#,
        ),
        (
            "[breakers.db]\ncooldown = 30",
            r#"in breakers."db", `cooldown = 30`: a duration needs a unit"#,
        ),
        (
            "[breakers.db]\nfailure_rate = '150%'",
            "`failure_rate = 150%`: write a share above 0% and up to 100%",
        ),
        (
            "[breakers.db]\nforce = 'close'",
            r#"`force = close`: did you mean "closed"?"#,
        ),
        (
            "[breakers.'*']\nforce = 'open'",
            "`*`: `force` takes no pattern",
        ),
        (
            "[breakers.db]\nforce = true",
            r#"write one of "open", "closed", or leave `force` out"#,
        ),
        (
            "[breakers.db]\nprobes = 0",
            "`probes = 0`: write a whole number from 1 to 1024",
        ),
        (
            "[breakers.db]\nwindow = '0s'",
            "`window = 0s`: write a duration of 1ms or more",
        ),
        (
            "[breakers.db]\ncooldown = '30s'\nmax_cooldown = '5s'",
            "`max_cooldown = 5s`: it is below `cooldown` (30s)",
        ),
        (
            "[breakers.db]\nthreshold = 3",
            "`threshold = 3`: here it is called `failures`",
        ),
        (
            "[breakers.db.primary]\nfailures = 3",
            "`primary`: write a number or a string here",
        ),
        (
            "[breakers]\nfailures = 3",
            r#"in breakers."failures", `3`: write `key = value`"#,
        ),
        (
            "[breaker.db]\nfailures = 3",
            "`breaker`: did you mean `breakers`?",
        ),
        ("[OVERRIDES]\n'app::*' = 'max = 1'", "given twice"),
    ];
    for (mistake, message) in cases {
        let error =
            toml::from_str::<Settings>(&format!("[overrides]\n'app::*' = 'max = 0'\n{mistake}"))
                .unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
    let long = serde_json::from_value::<Policy>(serde_json::json!({"base": " ".repeat(5_000)}))
        .unwrap_err();
    assert!(long.to_string().contains("the limit is 4096"));
    assert!(serde_norway::from_str::<Settings>("overrides:\nbreakers:\n  db:\n").is_ok());
}
