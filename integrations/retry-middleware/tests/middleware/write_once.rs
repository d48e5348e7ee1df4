//! A seeded search for a write that is carried out twice, and for a safe retry that is refused.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Method;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use reqwest::redirect;
use reqwest_middleware::ClientBuilder;
use retry_middleware::{Repeat, RetryLayer};
use retry_runtime::http::CheckStatus;
use retry_runtime::testing::Sandbox;
use retry_runtime::{Policy, retrying};

use crate::clients::reqwest_builder;
use crate::raw_server::{response, serve};

/// What the server has done with one order.
#[derive(Default)]
struct Books {
    writes: u32,
    /// Whether it has done nothing but ask the client to slow down.
    has_only_throttled: bool,
    requests: u32,
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices.choose(rng).unwrap().clone()
}

fn serve_orders(mut rng: Rng, books: Arc<Mutex<Books>>, closed_port: u16) -> String {
    serve(move |request| {
        let mut books = books.lock().unwrap();
        let hint = pick(
            &mut rng,
            &["", "retry-after: 1\r\n", "x-should-retry: true\r\n"],
        );
        books.requests += 1;
        // The page behind a redirect. Some of the redirects keep the method.
        if request.method == "GET" || request.path != "/" {
            let status = pick(&mut rng, &[200, 200, 307, 401, 429, 429, 503]);
            return response(status, &format!("{hint}location: /last\r\n"), b"");
        }
        if rng.random_bool(0.4) {
            return response(429, hint, b"");
        }
        books.has_only_throttled = false;
        if rng.random_bool(0.1) {
            return response(pick(&mut rng, &[400, 401, 425, 503]), hint, b"");
        }
        books.writes += 1;
        let closed = format!("http://127.0.0.1:{closed_port}/");
        match pick(
            &mut rng,
            &[
                0, 200, 301, 302, 303, 303, 408, 409, 499, 500, 502, 503, 504,
            ],
        ) {
            0 => Vec::new(),
            200 => response(200, "content-length: 10\r\n", b"cut"),
            status @ 301..=303 => {
                let is_then_a_get = status == 303 || request.method == "POST";
                let own = if is_then_a_get { "/" } else { "/page" };
                response(
                    status,
                    &format!("location: {}\r\n", pick(&mut rng, &[own, "/page", &closed])),
                    b"",
                )
            }
            status => response(status, hint, b""),
        }
    })
}

#[tokio::test]
async fn no_write_that_is_not_idempotent_is_carried_out_twice() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let books = Arc::<Mutex<Books>>::default();
    let url = serve_orders(
        Rng::seed_from_u64(1),
        books.clone(),
        closed.local_addr().unwrap().port(),
    );
    let clients = [
        redirect::Policy::default(),
        redirect::Policy::none(),
        redirect::Policy::limited(1),
    ]
    .map(|redirects| reqwest_builder().redirect(redirects).build().unwrap());
    let (mut rng, mut written_after_a_retry) = (Rng::seed_from_u64(2), 0);
    for case in 0..1_500 {
        let _sandbox = Sandbox::enter();
        *books.lock().unwrap() = Books {
            has_only_throttled: true,
            ..Books::default()
        };
        let layer = RetryLayer::new("api").policy(Policy::new().deadline(Duration::from_secs(600)));
        let layer = if rng.random() {
            layer.propagate()
        } else {
            layer
        };
        let client = ClientBuilder::new(pick(&mut rng, &clients))
            .with(layer)
            .build();
        let method = pick(
            &mut rng,
            &[Method::POST, Method::PATCH, Method::PUT, Method::DELETE],
        );
        let (body, outer_retries, hides_error) = (
            pick(&mut rng, &["", "order"]),
            pick(&mut rng, &[0, 3]),
            rng.random(),
        );
        let place = async || {
            let request = client.request(method.clone(), &url).body(body);
            let request = match method {
                Method::PUT => request.header("if-match", "\"1\""),
                Method::DELETE => request.with_extension(Repeat(false)),
                _ => request,
            };
            anyhow::Ok(request.send().await?.check_status()?.text().await?)
        };
        let hide = |error| {
            if hides_error {
                anyhow::anyhow!("no order")
            } else {
                error
            }
        };
        let _ = retrying!(max = outer_retries, async || place().await.map_err(hide)).await;

        let books = books.lock().unwrap();
        assert!(
            books.writes <= 1,
            "case {case}: {method} was carried out {} times",
            books.writes
        );
        let was_given_up_early = books.has_only_throttled && books.requests < 4;
        assert!(
            !was_given_up_early || method == Method::DELETE,
            "case {case}: a safe retry was refused"
        );
        written_after_a_retry += u32::from(books.writes == 1 && books.requests > 2);
    }
    assert!(written_after_a_retry > 100, "{written_after_a_retry}");
}
