//! The manual's recipes do what it says, and pass the check.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use retry_runtime::testing::{Sandbox, check_retries, check_retries_blocking};

use crate::http::client;
use crate::http::example::http_server::{Reply, serve};
use crate::http::example::scripted;

fn url_of(handler: impl Fn() -> Reply + Send + Sync + 'static) -> String {
    format!("http://{}", serve(move |_| handler()).unwrap())
}

recipe! { refreshing_a_token = "recipes-profile";
    /// Its token has expired. Gives the count of log-ins too.
    fn api() -> (Api, Arc<AtomicU32>) {
        let log_ins = Arc::new(AtomicU32::new(0));
        let counted = log_ins.clone();
        let address = serve(move |request| match (&*request.path, request.header("authorization")) {
            ("/token", _) => {
                counted.fetch_add(1, SeqCst);
                Reply::Ok("fresh".into())
            }
            (_, Some("Bearer fresh")) => Reply::Ok("profile".into()),
            _ => Reply::Status(401),
        });
        let url = format!("http://{}", address.unwrap());
        (Api { client: client(), url, token: Some("expired".into()).into() }, log_ins)
    }

    #[tokio::test]
    async fn many_callers_log_in_once() {
        let (api, log_ins) = api();
        futures::future::try_join_all((0..20).map(|_| api.profile())).await.unwrap();
        assert_eq!(log_ins.load(SeqCst), 1);
    }

    #[tokio::test]
    async fn is_safe() {
        let (api, _) = api();
        check_retries(async || {
            *api.token.lock().await = Some("expired".into());
            api.profile().await
        })
        .await;
    }
}

recipe! { failing_over = "recipes-get_from_any";
    #[tokio::test]
    async fn a_host_that_is_down_is_soon_passed_over() {
        let (_sandbox, requests) = (Sandbox::enter(), Arc::new(AtomicU32::new(0)));
        let counted = requests.clone();
        let down = url_of(move || {
            counted.fetch_add(1, SeqCst);
            Reply::Status(503)
        });
        let (client, urls) = (client(), [down, url_of(|| Reply::Ok("hello".into()))]);
        for _ in 0..20 {
            assert_eq!(get_from_any(&client, &urls).await.unwrap(), "hello");
        }
        assert!(requests.load(SeqCst) < 10, "{requests:?}");
        assert!(get_from_any(&client, &[]).await.is_err());
    }

    #[tokio::test]
    async fn is_safe() {
        let (client, urls) = (client(), [url_of(|| Reply::Ok("hello".into()))]);
        check_retries(async || get_from_any(&client, &urls).await).await;
    }
}

#[cfg(unix)]
recipe! { subprocess = "recipes-output_of";
    #[test]
    fn only_a_temporary_failure_is_retried() {
        for (script, retries) in [("exit 75", 3), ("exit 1", 0)] {
            let sandbox = Sandbox::enter();
            output_of("sh", &["-c", script]).unwrap_err();
            assert_eq!(sandbox.waits().len(), retries);
        }
    }

    #[test]
    fn is_safe() {
        check_retries_blocking(|| output_of("echo", &["hello"]));
    }
}

recipe! { span = "recipes-get_traced";
    #[tokio::test]
    async fn each_attempt_has_its_own() {
        let (_sandbox, log) = (Sandbox::enter(), support::Shared::default());
        let writer = log.clone();
        let subscriber = tracing_subscriber::fmt().with_span_events(tracing_subscriber::fmt::format::FmtSpan::NEW);
        let _logging = tracing::subscriber::set_default(subscriber.with_ansi(false).with_writer(move || writer.clone()).finish());
        let url = scripted([Reply::Status(503), Reply::Ok("hello".into())]).unwrap();
        get_traced(&client(), url.as_str()).await.unwrap();
        let log = String::from_utf8(log.take()).unwrap();
        assert!(log.contains("attempt{number=1}") && log.contains("attempt{number=2}"), "{log}");
    }

    #[tokio::test]
    async fn is_safe() {
        let (client, url) = (client(), url_of(|| Reply::Ok("hello".into())));
        check_retries(async || get_traced(&client, &url).await).await;
    }
}

recipe! { event_loop = "recipes-tick";
    #[test]
    fn only_the_peer_that_failed_is_dialled_again() {
        let _sandbox = Sandbox::enter();
        let (now, policy) = (Instant::now(), retry_runtime::Policy::new().forever());
        let mut peers = [0, 1].map(|_| Peer { retries: RetryState::new("mesh::dial", policy), next_try: Some(now) });
        tick(&mut peers, now, |index| if index == 0 { Ok(()) } else { Err(std::io::ErrorKind::TimedOut.into()) });
        assert!(peers[0].next_try.is_none() && peers[1].next_try.is_some());
    }
}

recipe! { value_handed_back = "recipes-send";
    #[test]
    fn the_message_is_offered_until_the_attempts_run_out() {
        let (sandbox, (queue, receiver)) = (Sandbox::enter(), std::sync::mpsc::sync_channel(1));
        assert!(send(&queue, 1).is_ok() && send(&queue, 2).is_err());
        assert_eq!((sandbox.waits().len(), receiver.try_iter().collect()), (3, vec![1]));
    }

    #[test]
    fn is_safe() {
        check_retries_blocking(|| {
            let (queue, receiver) = std::sync::mpsc::sync_channel(2);
            send(&queue, 1).map(|()| Vec::from_iter(receiver.try_iter()))
        });
    }
}

recipe! { repeating_posts = "moving-over-repeating_every_post";
    #[tokio::test]
    async fn a_post_is_sent_again_after_a_lost_reply() {
        let (_sandbox, url) = (Sandbox::enter(), scripted([Reply::Close, Reply::Ok("done".into())]).unwrap());
        let response = repeating_every_post(client()).post(url.as_str()).send().await.unwrap();
        assert_eq!(response.status(), 200);
    }
}

recipe! { from_backoff = "moving-over-read_state";
    #[test]
    fn only_time_limits_it() {
        let (sandbox, fault) = (Sandbox::enter(), retry_runtime::chaos::Fault::io(std::io::ErrorKind::TimedOut));
        let _outage = retry_runtime::chaos::inject("*", fault);
        read_state("state").unwrap_err();
        assert!((14 * 60..=15 * 60).contains(&sandbox.elapsed().as_secs()));
    }
}
