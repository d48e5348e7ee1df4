//! The manual's POSTs, against a loopback server that loses replies.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use retry_runtime::events::Reason::{Committed, Exhausted, InDoubt, Success};
use support::{Sandbox, reasons};

use crate::http::client;
use crate::http::example::http_server::{Reply, serve};
use crate::http::example::scripted;

/// How often each request has been carried out, by its path and body.
type Charges = Arc<Mutex<BTreeMap<String, u32>>>;

/// Refuses every seventh request, and loses the reply to every eighth.
fn lossy_shop(charges: Charges) -> String {
    let requests = support::Flaky::failing(0);
    let handler = move |request: &crate::http::example::http_server::Request| {
        let number = requests.call().unwrap();
        if number.is_multiple_of(7) {
            return Reply::Status(429);
        }
        *charges
            .lock()
            .unwrap()
            .entry(format!("{} {}", request.path, request.body))
            .or_default() += 1;
        if number.is_multiple_of(8) {
            Reply::Close
        } else {
            Reply::Ok("charged".into())
        }
    };
    format!("http://{}", serve(handler).unwrap())
}

recipe! { readme = "README-charge";
    #[tokio::test]
    async fn no_order_is_charged_twice_and_none_is_lost_to_a_refusal() {
        let (_sandbox, charges, client) = (Sandbox::enter(), Charges::default(), client());
        let (shop, mut failures) = (lossy_shop(charges.clone()), 0);
        for order in 0..300 {
            failures += u32::from(charge(&client, &format!("{shop}/{order}")).await.is_err());
        }
        assert!(charges.lock().unwrap().values().eq(&[1; 300]) && failures > 30, "{failures} failures");
    }

    #[tokio::test]
    async fn a_refusal_after_a_redirect_is_not_that_of_the_charge() {
        let receipt = format!("http://{}/", serve(|_| Reply::Status(429)).unwrap());
        let see_other = format!("HTTP/1.1 303 See Other\r\nlocation: {receipt}\r\ncontent-length: 0\r\n\r\n");
        let (sandbox, url) = (Sandbox::enter(), scripted([Reply::Raw(see_other.into())]).unwrap());
        assert!(charge(&client(), url.as_str()).await.is_err());
        assert_eq!((reasons(&sandbox), sandbox.waits().len()), (vec![InDoubt], 0));
    }

    #[tokio::test]
    async fn the_status_of_a_response_ends_the_commit() {
        for (reply, reason) in [
            (Reply::Status(429), Success),
            (Reply::Status(408), InDoubt),
            (Reply::Status(503), InDoubt),
            (Reply::Truncate, Committed),
        ] {
            let (sandbox, url) = (Sandbox::enter(), scripted([reply, Reply::Ok("charged".into())]).unwrap());
            _ = charge(&client(), url.as_str()).await;
            assert_eq!(reasons(&sandbox), [reason]);
        }
    }

    #[tokio::test]
    async fn a_connection_that_was_never_made_is_retried() {
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let sandbox = Sandbox::enter();
        charge(&client(), &format!("http://{closed}")).await.unwrap_err();
        assert_eq!(reasons(&sandbox), [Exhausted]);
    }
}

recipe! { worker = "retrying-safely-forward";
    #[tokio::test]
    async fn it_outlasts_lost_replies_and_forwards_nothing_twice() {
        let (_sandbox, charges) = (Sandbox::enter(), Charges::default());
        let ((sender, mut orders), (_stop, stop)) = (mpsc::channel(200), watch::channel(false));
        (0..200).for_each(|order| sender.try_send(order.to_string()).unwrap());
        drop(sender);
        forward(&client(), &lossy_shop(charges.clone()), &mut orders, stop).await.unwrap();
        assert!(charges.lock().unwrap().values().eq(&[1; 200]));
    }
}
