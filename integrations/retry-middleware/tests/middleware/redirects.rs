//! reqwest follows redirects beneath the layer.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use http::Method;
use reqwest::redirect::Policy;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use retry_middleware::{Attempts, Repeat, RetryLayer};
use retry_runtime::http::CheckStatus;
use retry_runtime::retrying;
use retry_runtime::testing::Sandbox;

use crate::clients::reqwest_builder;
use crate::raw_server::{response, serve};
use crate::server::Reply::{Status, With};
use crate::server::Server;

fn propagating(redirects: Policy) -> ClientWithMiddleware {
    let layer = RetryLayer::new("api")
        .timeout(Duration::from_secs(60))
        .propagate();
    ClientBuilder::new(reqwest_builder().redirect(redirects).build().unwrap())
        .with(layer)
        .build()
}

#[tokio::test]
async fn with_propagate_a_write_follows_redirects_as_it_does_without() {
    let one_hop = Policy::custom(|hop| {
        if hop.previous().len() > 1 {
            hop.stop()
        } else {
            hop.follow()
        }
    });
    for (redirects, method, path, status) in [
        (one_hop, Method::POST, "303", 307),
        (Policy::none(), Method::DELETE, "302", 302),
        (Policy::none(), Method::POST, "307", 307),
        (Policy::default(), Method::PATCH, "301", 200),
    ] {
        let (_sandbox, writes) = (Sandbox::with_executor_clock(), Arc::new(AtomicU32::new(0)));
        let counted = writes.clone();
        let url = serve(move |request| match &request.path[1..] {
            "next" => response(307, "location: /last\r\n", b""),
            "last" => response(200, "", b""),
            status => {
                counted.fetch_add(1, SeqCst);
                response(status.parse().unwrap(), "location: /next\r\n", b"")
            }
        });
        let request = propagating(redirects).request(method, format!("{url}/{path}"));
        let answer = request
            .body("order")
            .with_extension(Repeat(false))
            .send()
            .await
            .unwrap();
        assert_eq!((answer.status().as_u16(), writes.load(SeqCst)), (status, 1));
    }
}

#[tokio::test]
async fn a_refusal_of_the_page_that_a_post_redirects_to_is_none_of_the_post_even_at_the_same_url() {
    for (is_http2, body) in [false, true]
        .into_iter()
        .flat_map(|it| [(it, "order"), (it, "")])
    {
        let client = if is_http2 {
            reqwest_builder().http2_prior_knowledge()
        } else {
            reqwest_builder()
        };
        let client = ClientBuilder::new(client.build().unwrap())
            .with(RetryLayer::new("api"))
            .build();
        let posts = async |script| {
            let (_sandbox, server) = (Sandbox::enter(), Server::start(script).await);
            let send = async || {
                let post = client.post(&server.url).body(body);
                anyhow::Ok(post.send().await?.check_status()?)
            };
            let _ = retrying!(async || send().await).await;
            server
                .seen()
                .iter()
                .filter(|line| line.starts_with("POST"))
                .count()
        };
        assert_eq!(
            posts(&[With(303, "location", "/"), Status(429)]).await,
            1,
            "{body} {is_http2}"
        );
        assert_eq!(
            posts(&[Status(429), Status(200)]).await,
            2,
            "{body} {is_http2}"
        );
    }
}

#[tokio::test]
async fn a_response_says_how_many_attempts_it_took() {
    let _sandbox = Sandbox::enter();
    let client = ClientBuilder::new(reqwest_builder().build().unwrap())
        .with(RetryLayer::new("api"))
        .build();
    for (script, attempts) in [
        (&[Status(200)][..], 1),
        (&[Status(503), Status(404)], 2),
        (&[Status(503)], 4),
    ] {
        let answer = client
            .get(Server::start(script).await.url)
            .send()
            .await
            .unwrap();
        assert_eq!(answer.extensions().get(), Some(&Attempts(attempts)));
    }
}

#[tokio::test]
async fn a_429_after_the_redirect_of_a_write_does_not_pass_for_a_refusal() {
    let _sandbox = Sandbox::with_executor_clock();
    let url = serve(|request| match &*request.path {
        "/orders" => response(303, "location: /receipt\r\n", b""),
        _ => response(429, "", b""),
    });
    let sent = propagating(Policy::default())
        .post(format!("{url}/orders"))
        .body("order")
        .send()
        .await;
    assert!(
        sent.unwrap_err()
            .to_string()
            .contains("may have taken effect")
    );
}
