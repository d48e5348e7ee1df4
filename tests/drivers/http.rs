//! The `http_client` example, and reqwest's errors, against a real loopback server.

#[path = "../../examples/drivers/http_client.rs"]
#[expect(dead_code, reason = "its `main`")]
pub mod example;

use std::sync::Arc;
use std::time::Duration;

use example::http_server::Reply;
use example::{create, forgetful, get, scripted};
use reqwest::{Client, Url};
use retry_runtime::http::CheckStatus;
use retry_runtime::on::{ConnectionError, TimeoutError, Transient};
use retry_runtime::testing::Sandbox;
use retry_runtime::{Breaker, BreakerState, CircuitOpen, retry, stats};

#[allow(
    deprecated,
    reason = "ring builds in seconds, unlike the default provider"
)]
fn builder() -> reqwest::ClientBuilder {
    // Where reqwest is built with TLS, it needs a provider even for plain HTTP.
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy()
}

pub fn client() -> Client {
    builder().build().unwrap()
}

fn hello() -> Reply {
    Reply::Ok("hello".into())
}

#[tokio::test]
async fn it_gets_through_hints_resets_and_hangs() {
    let sandbox = Sandbox::enter();
    let replies = [
        Reply::RetryAfter(429, "7"),
        Reply::RetryAfter(503, "30"),
        Reply::Reset,
        Reply::Hang,
        hello(),
    ];
    assert_eq!(
        get(&client(), &scripted(replies).unwrap()).await.unwrap(),
        "hello"
    );
    let waits: Vec<_> = sandbox.waits().iter().map(Duration::as_secs).collect();
    assert!(matches!(waits[..], [7, 30..=33, 0, 0]), "{waits:?}");
}

#[tokio::test]
async fn a_404_and_a_hint_of_a_day_end_the_call_at_once() {
    let sandbox = Sandbox::enter();
    for reply in [
        Reply::Status(404),
        Reply::RetryAfter(503, "86400"),
        Reply::RetryAfter(503, "Thu, 31 Dec 2099 23:59:59 GMT"),
    ] {
        get(&client(), &scripted([reply, hello()]).unwrap())
            .await
            .unwrap_err();
    }
    assert!(sandbox.waits().is_empty());
}

#[tokio::test]
async fn each_host_has_its_breaker_and_all_share_the_budget() {
    let _sandbox = Sandbox::enter();
    let (down, up) = (
        scripted([]).unwrap(),
        scripted([Reply::Close, hello()]).unwrap(),
    );
    get(&client(), &down).await.unwrap_err();
    assert!(get(&client(), &down).await.unwrap_err().is::<CircuitOpen>());
    assert_eq!(get(&client(), &up).await.unwrap(), "hello");
    assert_eq!(
        [down, up].map(|url| Breaker::named("http").state_of(url.origin())),
        [BreakerState::Open, BreakerState::Closed]
    );
    assert_eq!(stats::snapshot().budgets[0].granted, 5);
}

#[tokio::test]
async fn a_post_whose_first_reply_is_lost_creates_one_record() {
    let (sandbox, records) = (Sandbox::enter(), Arc::default());
    assert_eq!(
        create(&client(), &forgetful(Arc::clone(&records)).unwrap())
            .await
            .unwrap(),
        "created"
    );
    assert_eq!(
        (records.lock().unwrap().len(), sandbox.waits().len()),
        (1, 1)
    );
}

/// Whether `on = Transient`, `ConnectionError` and `TimeoutError` retry the same request.
async fn retried(client: &Client, url: &Url) -> [bool; 3] {
    macro_rules! retried {
        ($class:ident) => {{
            #[retry(max = 1, on = $class)]
            async fn numbers(client: &Client, url: &Url) -> reqwest::Result<Vec<u8>> {
                client
                    .get(url.clone())
                    .send()
                    .await?
                    .error_for_status()?
                    .json()
                    .await
            }
            let sandbox = Sandbox::enter();
            numbers(client, url).await.unwrap_err();
            sandbox.waits().len() == 1
        }};
    }
    [
        retried!(Transient),
        retried!(ConnectionError),
        retried!(TimeoutError),
    ]
}

fn always(reply: fn() -> Reply) -> Url {
    example::url(example::http_server::serve(move |_| reply()).unwrap())
}

#[tokio::test]
async fn broken_connections_are_transient_and_bad_json_is_not() {
    let closed_port = example::url(
        std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap(),
    );
    for url in [
        closed_port,
        always(|| Reply::Reset),
        always(|| Reply::Close),
        always(|| Reply::Truncate),
    ] {
        assert_eq!(retried(&client(), &url).await, [true, true, false]);
    }
    for url in [
        always(|| Reply::Ok("[1, ".into())),
        always(hello),
        always(|| Reply::Status(404)),
    ] {
        assert_eq!(retried(&client(), &url).await, [false; 3]);
    }
    assert_eq!(
        retried(&client(), &always(|| Reply::Status(503))).await,
        [true, false, false]
    );
    let impatient = builder()
        .timeout(Duration::from_millis(20))
        .build()
        .unwrap();
    assert_eq!(
        retried(&impatient, &always(|| Reply::Hang)).await,
        [true, false, true]
    );
}

#[tokio::test]
async fn a_failed_lookup_is_a_connection_error_whatever_the_resolver() {
    struct NoAnswer;
    impl reqwest::dns::Resolve for NoAnswer {
        fn resolve(&self, _: reqwest::dns::Name) -> reqwest::dns::Resolving {
            Box::pin(async { Err("no answer".into()) })
        }
    }
    let client = builder().dns_resolver(Arc::new(NoAnswer)).build().unwrap();
    assert_eq!(
        retried(&client, &"http://service.test/".parse().unwrap()).await,
        [true, true, false]
    );
}

#[test]
fn a_bare_attribute_on_the_blocking_client_heeds_hints_and_does_not_retry_a_404() {
    #[retry(jitter = "none")]
    fn checked(client: &reqwest::blocking::Client, url: &Url) -> anyhow::Result<String> {
        Ok(client.get(url.clone()).send()?.check_status()?.text()?)
    }
    #[retry]
    fn by_reqwest(client: &reqwest::blocking::Client, url: &Url) -> reqwest::Result<String> {
        client.get(url.clone()).send()?.error_for_status()?.text()
    }
    let (sandbox, client) = (
        Sandbox::enter(),
        reqwest::blocking::ClientBuilder::from(builder())
            .build()
            .unwrap(),
    );
    assert_eq!(
        checked(
            &client,
            &scripted([Reply::RetryAfter(503, "9"), Reply::Truncate, hello()]).unwrap()
        )
        .unwrap(),
        "hello"
    );
    let missing = always(|| Reply::Status(404));
    assert!(checked(&client, &missing).is_err() && by_reqwest(&client, &missing).is_err());
    assert_eq!(sandbox.waits(), [9_000, 200].map(Duration::from_millis));
}

#[test]
fn check_status_measures_a_date_against_the_responses_own() {
    let response = |status: u16| {
        let response = http::Response::builder()
            .status(status)
            .header("date", "Sun, 06 Nov 1994 08:49:07 GMT");
        response
            .header("retry-after", "Sun Nov  6 08:49:37 1994")
            .body(())
            .unwrap()
            .check_status()
    };
    assert!(response(304).is_ok());
    assert_eq!(
        response(429).unwrap_err().hint(),
        Some(Duration::from_secs(30))
    );
}

#[tokio::test]
async fn check_status_reads_what_web_apis_send() {
    use retry_runtime::{ErrorClass, Verdict};

    let url = always(|| Reply::RetryAfter(403, "7\r\nRetry-After-Ms: 250"));
    let api = client()
        .get(url)
        .send()
        .await
        .unwrap()
        .check_status()
        .unwrap_err();
    assert_eq!(
        Transient::classify(&api),
        Some(Verdict::RetryAfter(Duration::from_millis(250)))
    );

    let not_text = http::HeaderValue::from_bytes(b"\xff").unwrap();
    let response = |status: u16| {
        http::Response::builder()
            .status(status)
            .header("retry-after-ms", &not_text)
            .body(())
    };
    assert!(response(304).unwrap().check_status().is_ok());
    assert_eq!(
        response(429).unwrap().check_status().unwrap_err().hint(),
        None
    );
}
