//! Each failure that the tutorial describes, before and after the option that it adds.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use retry_runtime::events::Reason;
use retry_runtime::testing::{Sandbox, check_retries};
use support::{reasons, secs};

use crate::checked_recipes::{CHARGES, after};
use crate::http::client;
use crate::http::example::http_server::{Reply, serve};
use crate::postgres::example::postgres_server::Server;

/// Gives its URL, and the count of its requests.
fn always(reply: fn() -> Reply) -> (String, Arc<AtomicU32>) {
    let requests = Arc::new(AtomicU32::new(0));
    let counted = requests.clone();
    let address = serve(move |_| {
        counted.fetch_add(1, SeqCst);
        reply()
    });
    (format!("http://{}/", address.unwrap()), requests)
}

fn not_json() -> Reply {
    Reply::Ok("<html>".into())
}

recipe! { bare = "tutorial-1";
    #[tokio::test]
    async fn it_repeats_a_permanent_error_and_multiplies_the_load_in_an_outage() {
        for reply in [not_json, || Reply::Status(503)] {
            let (_sandbox, (url, requests)) = (Sandbox::enter(), always(reply));
            for _ in 0..10 {
                stock(&client(), &url).await.unwrap_err();
            }
            assert_eq!(requests.load(SeqCst), 40);
        }
    }
}

recipe! { with_options = "tutorial-2";
    #[tokio::test]
    async fn it_does_neither() {
        for (reply, expected) in [(not_json as fn() -> Reply, 10), (|| Reply::Status(503), 5)] {
            let (_sandbox, (url, requests)) = (Sandbox::enter(), always(reply));
            for _ in 0..10 {
                stock(&client(), &url).await.unwrap_err();
            }
            assert_eq!(requests.load(SeqCst), expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_hang_ends_by_the_deadline() {
        let (sandbox, (url, _)) = (Sandbox::with_executor_clock(), always(|| Reply::Hang));
        stock(&client(), &url).await.unwrap_err();
        assert!((secs(4)..=secs(5)).contains(&sandbox.elapsed()));
    }
}

recipe! { marked = "tutorial-3";
    #[tokio::test]
    async fn a_lost_reply_is_not_retried() {
        let (sandbox, (url, requests)) = (Sandbox::enter(), always(|| Reply::Close));
        charge(&client(), &url).await.unwrap_err();
        assert_eq!((reasons(&sandbox), requests.load(SeqCst)), (vec![Reason::InDoubt], 1));
    }
}

recipe! { keyed = "tutorial-4";
    #[tokio::test]
    async fn a_lost_reply_is_retried_under_the_same_key() {
        let (_sandbox, keys) = (Sandbox::enter(), Arc::new(Mutex::new(Vec::new())));
        let seen = keys.clone();
        let address = serve(move |request| {
            let mut seen = seen.lock().unwrap();
            seen.push(request.header("idempotency-key").unwrap().to_owned());
            if seen.len() == 1 { Reply::Close } else { Reply::Ok(String::new()) }
        });
        charge(&client(), &format!("http://{}/", address.unwrap())).await.unwrap();
        assert!(matches!(&keys.lock().unwrap()[..], [first, second] if first == second));
    }
}

recipe! { transaction = "tutorial-5";
    #[tokio::test]
    #[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
    async fn is_safe() {
        let server = Server::start().unwrap();
        check_retries(async || after(&server.url(), async |pool| place(pool, 7).await, CHARGES).await).await;
    }
}

recipe! { looking_up_a_doubt = "tutorial-6";
    #[tokio::test]
    #[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
    async fn is_safe() {
        let server = Server::start().unwrap();
        let place = async |pool: &PgPool| Orders { pool: pool.clone() }.place(7).await;
        check_retries(async || after(&server.url(), place, CHARGES).await).await;
    }
}
