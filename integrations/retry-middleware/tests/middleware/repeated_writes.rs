//! A write that may have taken effect is neither made twice nor reported as refused.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use http::{Method, Request, Response};
use retry_runtime::testing::Sandbox;
use tower::{Layer, ServiceExt, service_fn};

use crate::clients::{self, Ask};
use crate::server::Reply::*;
use crate::server::{Reply, Server};
use crate::sockets::{check, layer, post};

fn keyed() -> Ask {
    Ask {
        has_key: true,
        ..post()
    }
}

fn delete() -> Ask {
    Ask {
        method: Method::DELETE,
        ..Ask::default()
    }
}

#[tokio::test]
async fn an_accepted_post_is_sent_once_though_the_page_behind_its_redirect_is_down() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let receipt = format!("http://{}/receipt", closed.local_addr().unwrap()).leak();
    for client in clients::all().filter(|client| client.is_reqwest) {
        let (_sandbox, server) = (
            Sandbox::enter(),
            Server::start(&[With(303, "location", receipt)]).await,
        );
        client
            .send(layer(), &server.url, &post())
            .await
            .unwrap_err();
        assert_eq!(server.seen().len(), 1);
    }
}

#[tokio::test]
async fn an_accepted_post_is_sent_once_though_an_inner_service_then_fails_to_connect() {
    let (_sandbox, accepted) = (Sandbox::enter(), Arc::new(AtomicU32::new(0)));
    let count = accepted.clone();
    let audited = service_fn(move |_: Request<()>| {
        count.fetch_add(1, SeqCst);
        std::future::ready(Err::<Response<()>, _>(io::Error::from(
            ErrorKind::ConnectionRefused,
        )))
    });
    layer()
        .layer(audited)
        .oneshot(Request::post("/").body(()).unwrap())
        .await
        .unwrap_err();
    assert_eq!(accepted.load(SeqCst), 1);
}

#[tokio::test]
async fn a_conditional_write_is_only_repeated_after_a_refusal() {
    for header in [("if-none-match", "*"), ("if-match", "\"1\"")] {
        let put = Ask {
            method: Method::PUT,
            header: Some(header),
            ..Ask::default()
        };
        check(layer(), put.clone(), &[HangUp, Status(412)], None, &[]).await;
        check(
            layer(),
            put.clone(),
            &[Status(503), Status(412)],
            Some(503),
            &[],
        )
        .await;
        check(
            layer(),
            put.clone(),
            &[Status(504), Status(412)],
            Some(504),
            &[],
        )
        .await;
        check(
            layer(),
            put,
            &[Status(429), Status(429), Status(412)],
            Some(412),
            &[1, 2],
        )
        .await;
    }
}

#[tokio::test]
async fn a_refusal_from_behind_a_redirect_is_none_of_the_write() {
    let put = Ask {
        method: Method::PUT,
        header: Some(("if-match", "\"1\"")),
        ..Ask::default()
    };
    for client in clients::all().filter(|client| client.is_reqwest) {
        let _sandbox = Sandbox::enter();
        let server =
            Server::start(&[With(303, "location", "/receipt"), Status(503), Status(412)]).await;
        let answer = client.send(layer(), &server.url, &put).await;
        assert_eq!((answer.unwrap().0, server.seen().len()), (503, 2));
    }
}

#[tokio::test]
async fn a_refusal_that_may_echo_an_earlier_try_is_an_error_and_any_other_is_the_answer() {
    check(layer(), delete(), &[HangUp, Status(404)], None, &[1]).await;
    check(layer(), delete(), &[Status(503), Status(410)], None, &[1]).await;
    check(
        layer(),
        Ask {
            method: Method::PUT,
            ..post()
        },
        &[HangUp, Status(409)],
        None,
        &[1],
    )
    .await;
    check(layer(), keyed(), &[HangUp, Status(429)], None, &[1, 2]).await;
    check(layer(), delete(), &[HangUp, Status(401)], None, &[1]).await;
    check(
        layer(),
        delete(),
        &[Status(429), Status(404)],
        Some(404),
        &[1],
    )
    .await;
    check(layer(), delete(), &[HangUp, Status(403)], Some(403), &[1]).await;
    check(
        layer(),
        Ask {
            method: Method::OPTIONS,
            ..post()
        },
        &[HangUp, Status(404)],
        Some(404),
        &[1],
    )
    .await;
}

#[tokio::test]
async fn a_conflict_is_retried_if_it_answers_our_own_keyed_repeat() {
    check(
        layer(),
        keyed(),
        &[HangUp, Status(409), Status(201)],
        Some(201),
        &[1, 2],
    )
    .await;
    check(layer(), keyed(), &[HangUp, Status(409)], None, &[1, 2]).await;
    check(layer(), keyed(), &[Status(409)], Some(409), &[]).await;
}

#[tokio::test]
async fn of_a_request_and_its_hedge_the_refusal_never_wins() {
    let get = Ask {
        method: Method::OPTIONS,
        ..post()
    };
    let cases: [(Ask, [Reply; 2], u16); 6] = [
        (keyed(), [After(2, 201), Status(409)], 201),
        (keyed(), [After(2, 409), After(2, 201)], 201),
        (delete(), [After(2, 202), Status(404)], 202),
        (delete(), [After(2, 404), After(2, 202)], 202),
        (delete(), [After(2, 404), Status(404)], 404),
        (get, [After(2, 200), Status(404)], 200),
    ];
    let runs = clients::all().flat_map(|client| cases.iter().map(move |case| (client, case)));
    futures_util::future::join_all(runs.map(|(client, (ask, script, status))| {
        Sandbox::with_executor_clock().handle().scope(async move {
            let server = Server::start(script).await;
            let answer = client
                .send(layer().hedge(Duration::from_millis(500)), &server.url, ask)
                .await;
            assert_eq!(
                (answer.unwrap().0, server.seen().len()),
                (*status, 2),
                "{client:?} {ask:?} {script:?}"
            );
        })
    }))
    .await;
}

/// The server takes the request, crashes before its reply, and then refuses connections.
#[tokio::test]
async fn a_key_that_the_layer_sends_is_in_doubt_after_a_lost_reply_whatever_follows() {
    let (_sandbox, keys) = (
        Sandbox::enter(),
        Arc::new(std::sync::Mutex::new(Vec::new())),
    );
    let seen = keys.clone();
    let client = layer().layer(service_fn(move |request: Request<()>| {
        let mut seen = seen.lock().unwrap();
        seen.push(request.headers()["idempotency-key"].clone());
        let kind = if seen.len() == 1 {
            ErrorKind::ConnectionReset
        } else {
            ErrorKind::ConnectionRefused
        };
        std::future::ready(Err::<Response<()>, _>(io::Error::from(kind)))
    }));
    let checkout = retry_runtime::retrying!(
        fallback = |_| Ok("fallback"),
        on_doubt = |_| Ok("looked up"),
        async || {
            let pay = retry_runtime::retrying!(async |attempt| {
                let request = Request::post("/")
                    .header("idempotency-key", attempt.idempotency_key())
                    .body(())
                    .unwrap();
                client.clone().oneshot(request).await.map(|_| "paid")
            });
            pay.await
        }
    );
    assert_eq!(checkout.await.unwrap(), "looked up");
    let keys = keys.lock().unwrap();
    assert!(keys.len() > 4 && keys.iter().all(|key| *key == keys[0]));
}

#[tokio::test]
async fn a_worker_outlasts_an_outage_that_follows_a_lost_reply() {
    let script = [
        Status(502),
        Status(503),
        Status(503),
        Status(503),
        Status(200),
    ];
    for client in clients::all() {
        let (_sandbox, server) = (Sandbox::enter(), Server::start(&script).await);
        let worker = retry_runtime::retrying!(
            worker = true,
            on = retry_runtime::on::Transient,
            async || { client.send(layer(), &server.url, &keyed()).await }
        );
        assert!(worker.await.is_ok());
    }
}

#[tokio::test]
async fn no_caller_repeats_a_write_only_to_take_its_echo_for_the_answer() {
    for client in clients::all() {
        let (_sandbox, server) = (
            Sandbox::enter(),
            Server::start(&[HangUp, Status(404)]).await,
        );
        let remove = async || client.send(layer(), &server.url, &delete()).await.ok();
        assert_eq!(
            retry_runtime::retrying!(async || remove().await).await,
            None
        );
        assert_eq!(server.seen().len(), 2);
    }
}
