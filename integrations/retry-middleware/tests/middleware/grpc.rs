//! A real tonic client and server, and Python's grpcio as either.

use std::convert::Infallible;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use http::uri::PathAndQuery;
use hyper::body::{Buf, Bytes};
use retry_middleware::{Grpc, InboundLayer, Repeat, Retry, RetryLayer};
use retry_runtime::testing::Sandbox;
use retry_runtime::{Breaker, BreakerConfig, Policy, RetryContext, retrying};
use tokio::sync::oneshot;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Response, Status, Streaming};
use tower::{Layer, service_fn};

const ASK: PathAndQuery = PathAndQuery::from_static("/test.Echo/Ask");
const PEER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/middleware/grpc_peer.py");

struct Raw;

impl Codec for Raw {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, item: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        bytes::BufMut::put(buffer, item);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}

fn commit() {
    retrying!(|attempt| {
        _ = attempt.committing();
        Some(())
    });
}

/// The first message says what to do: a code to fail with and a pushback, or one of the words
/// below.
async fn answer(
    request: Request<Streaming<Bytes>>,
) -> Result<Response<stream::Iter<std::vec::IntoIter<Result<Bytes, Status>>>>, Status> {
    let messages: Vec<_> = request.into_inner().try_collect().await?;
    let order = String::from_utf8_lossy(&messages[0]).trim().to_owned();
    let replies = match &*order {
        "hello" => vec![Ok("hello".into())],
        "time left" => vec![Ok(RetryContext::current()
            .time_left()
            .unwrap()
            .as_secs_f64()
            .to_string()
            .into())],
        "break off" => vec![Ok("first".into()), Err(Status::unavailable("later"))],
        "fail late" => vec![Err(Status::unavailable("after the head"))],
        "refuse late" => vec![Err(Status::not_found("after the head"))],
        "hang" => std::future::pending().await,
        "expire" => return Err(Status::from_error(tonic::TimeoutExpired(()).into())),
        "commit and break off" => {
            commit();
            vec![Ok("first".into()), Err(Status::unavailable("later"))]
        }
        "commit and answer" => {
            commit();
            vec![Ok("done".into())]
        }
        "commit" => {
            commit();
            return Err(Status::unavailable("after the commit"));
        }
        _ => {
            let mut words = order.split(' ');
            let mut status = Status::new(
                words.next().unwrap().parse::<i32>().unwrap().into(),
                "as told",
            );
            words.for_each(|pushback| {
                drop(
                    status
                        .metadata_mut()
                        .insert("grpc-retry-pushback-ms", pushback.parse().unwrap()),
                )
            });
            return Err(status);
        }
    };
    Ok(Response::new(stream::iter(replies)))
}

struct Server {
    address: SocketAddr,
    requests: Arc<AtomicU32>,
    stop: oneshot::Sender<()>,
    task: tokio::task::JoinHandle<Result<(), tonic::transport::Error>>,
}

impl Server {
    fn start(port: u16) -> Self {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], port).into()).unwrap();
        let (address, requests, (stop, stopped)) = (
            incoming.local_addr().unwrap(),
            Arc::<AtomicU32>::default(),
            oneshot::channel(),
        );
        let counted = requests.clone();
        let service = service_fn(move |request: http::Request<tonic::body::Body>| {
            counted.fetch_add(1, SeqCst);
            let mut grpc = tonic::server::Grpc::new(Raw).max_decoding_message_size(usize::MAX);
            async move { Ok::<_, Infallible>(grpc.streaming(service_fn(answer), request).await) }
        });
        let server = tonic::transport::Server::builder().layer(InboundLayer::new());
        let task =
            tokio::spawn(server.serve_with_incoming_shutdown(service, incoming, stopped.map(drop)));
        Self {
            address,
            requests,
            stop,
            task,
        }
    }

    fn take_requests(&self) -> u32 {
        self.requests.swap(0, SeqCst)
    }
}

type Client = tonic::client::Grpc<Retry<Channel, Grpc>>;

/// Its method is idempotent.
fn client(layer: RetryLayer, port: u16) -> Client {
    client_of(layer.grpc(|method| method == ASK.path()), port)
}

fn writing_client(port: u16) -> Client {
    client_of(RetryLayer::new("echo").grpc(|_| false), port)
}

fn client_of(layer: RetryLayer<Grpc>, port: u16) -> Client {
    let channel = Endpoint::from_shared(format!("http://127.0.0.1:{port}"))
        .unwrap()
        .connect_lazy();
    tonic::client::Grpc::new(layer.layer(channel))
}

async fn ask(client: &mut Client, order: impl Into<Bytes>) -> Result<Bytes, Code> {
    client
        .unary(Request::new(order.into()), ASK, Raw)
        .await
        .map(Response::into_inner)
        .map_err(|status| status.code())
}

#[tokio::test]
async fn a_client_survives_a_restart_of_its_server() {
    let (
        sandbox,
        Server {
            address,
            stop,
            task,
            ..
        },
    ) = (Sandbox::with_executor_clock(), Server::start(0));
    let mut client = client(
        RetryLayer::new("echo").policy(Policy::new().max(20)),
        address.port(),
    );
    assert_eq!(ask(&mut client, "hello").await, Ok("hello".into()));
    drop(stop);
    task.await.unwrap().unwrap();
    let restart = async {
        while sandbox.waits().len() < 2 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Server::start(address.port())
    };
    let (answer, server) = tokio::join!(ask(&mut client, "hello"), restart);
    assert_eq!((answer, server.take_requests()), (Ok("hello".into()), 1));
}

#[tokio::test]
async fn it_repeats_after_unavailable_heeds_the_pushback_and_leaves_the_rest_alone() {
    let server = Server::start(0);
    let mut client = client(RetryLayer::new("echo"), server.address.port());
    for (order, code, requests) in [
        ("14", Code::Unavailable, 4),
        ("14 7000", Code::Unavailable, 4),
        ("8 7000", Code::ResourceExhausted, 4),
        ("14 -1", Code::Unavailable, 1),
        ("14 soon", Code::Unavailable, 1),
        ("5", Code::NotFound, 1),
        ("8", Code::ResourceExhausted, 1),
        ("13", Code::Internal, 1),
        ("commit", Code::Unavailable, 1),
        ("break off", Code::Unavailable, 1),
    ] {
        let sandbox = Sandbox::enter();
        assert_eq!(
            (ask(&mut client, order).await, server.take_requests()),
            (Err(code), requests),
            "{order}"
        );
        assert!(
            sandbox
                .waits()
                .iter()
                .all(|wait| (wait.as_secs() == 7) == order.ends_with("7000")),
            "{order}"
        );
    }
}

#[tokio::test]
async fn a_write_is_repeated_after_unavailable_only_if_the_pushback_asks_for_that() {
    let server = Server::start(0);
    let mut client = writing_client(server.address.port());
    for (order, requests, runs_of_caller) in [
        ("14", 1, 1),
        ("14 -1", 1, 1),
        ("14 7000", 7, 4),
        ("8 7000", 7, 4),
    ] {
        let (_sandbox, mut runs) = (Sandbox::enter(), 0);
        let caller = retry_runtime::retrying!(async || {
            runs += 1;
            ask(&mut client, order).await
        });
        assert!(caller.await.is_err());
        assert_eq!(
            (server.take_requests(), runs),
            (requests, runs_of_caller),
            "{order}"
        );
    }
}

#[tokio::test]
async fn streams_and_large_requests_are_sent_whole_and_once() {
    let (_sandbox, server) = (Sandbox::enter(), Server::start(0));
    let mut client = client(RetryLayer::new("echo"), server.address.port());
    for (size, requests) in [(4 << 20, 4), ((4 << 20) + 1, 1)] {
        let order = ["14", &" ".repeat(size - 2)].concat();
        assert_eq!(
            (ask(&mut client, order).await, server.take_requests()),
            (Err(Code::Unavailable), requests)
        );
    }
    let late = stream::once(tokio::task::yield_now()).map(|()| Bytes::from("14"));
    for messages in [
        stream::iter(["14", "more"].map(Bytes::from)).boxed(),
        late.boxed(),
    ] {
        let status = client
            .client_streaming(Request::new(messages), ASK, Raw)
            .await
            .unwrap_err();
        assert_eq!((status.message(), server.take_requests()), ("as told", 1));
    }
}

#[tokio::test]
async fn a_negative_pushback_opens_the_breaker_whose_refusal_is_a_status() {
    let (_sandbox, server) = (Sandbox::enter(), Server::start(0));
    Breaker::named("echo").configure(BreakerConfig::new().failures(2));
    let mut client = client(
        RetryLayer::new("echo").breaker("echo"),
        server.address.port(),
    );
    for order in ["14 -1", "14 -1", "hello"] {
        assert_eq!(ask(&mut client, order).await, Err(Code::Unavailable));
    }
    assert_eq!(server.take_requests(), 2);
}

#[tokio::test]
async fn a_refused_stream_is_repeated_and_a_reset_one_only_if_the_request_says_so() {
    for (reason, repeat, expected) in [
        (h2::Reason::REFUSED_STREAM, None, 4),
        (h2::Reason::CANCEL, None, 1),
        (h2::Reason::CANCEL, Some(Repeat(true)), 4),
    ] {
        let (sandbox, listener) = (
            Sandbox::enter(),
            tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
        );
        let mut client = writing_client(listener.local_addr().unwrap().port());
        tokio::spawn(async move {
            let mut connection = h2::server::handshake(listener.accept().await.unwrap().0)
                .await
                .unwrap();
            while let Some(Ok((_, mut stream))) = connection.accept().await {
                stream.send_reset(reason);
            }
        });
        let mut request = Request::new(Bytes::from("hello"));
        repeat.map(|repeat| request.extensions_mut().insert(repeat));
        client.unary(request, ASK, Raw).await.unwrap_err();
        assert_eq!(sandbox.waits().len() + 1, expected, "{reason}");
    }
}

fn seconds(text: &[u8]) -> f64 {
    String::from_utf8_lossy(text).trim().parse().unwrap()
}

#[tokio::test]
#[ignore = "needs Debian's python3-grpcio"]
async fn the_deadline_of_grpcio_reaches_our_handler() {
    let server = Server::start(0);
    let mut call = Command::new("/usr/bin/python3");
    call.args([PEER, "call", &server.address.port().to_string()])
        .stderr(Stdio::inherit());
    let output = tokio::task::spawn_blocking(move || call.output())
        .await
        .unwrap()
        .unwrap();
    assert!((40.0..=51.0).contains(&seconds(&output.stdout)));
}

#[tokio::test]
#[ignore = "needs Debian's python3-grpcio"]
async fn and_ours_reaches_its_handler_with_the_count_of_attempts() {
    let mut peer = Command::new("/usr/bin/python3")
        .args([PEER, "serve"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let port = BufReader::new(peer.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap()
        .parse()
        .unwrap();
    let (sandbox, layer) = (
        Sandbox::enter(),
        RetryLayer::new("echo").policy(Policy::new().deadline(Duration::from_secs(50))),
    );
    let answer = ask(&mut client(layer.propagate(), port), "time left").await;
    peer.kill().and(peer.wait()).unwrap();
    assert!(
        (40.0..50.0).contains(&seconds(&answer.unwrap()))
            && sandbox.waits()[0] >= Duration::from_millis(300)
    );
}

#[tokio::test]
async fn a_server_that_hangs_gives_deadline_exceeded_and_opens_the_breaker() {
    let time = Duration::from_millis(30);
    let layer = RetryLayer::new("echo").breaker("echo").propagate();
    for (layer, own_timeout) in [
        (layer.clone().timeout(time), None),
        (layer.clone().policy(Policy::new().deadline(time)), None),
        (layer, Some(time)),
    ] {
        let (_sandbox, server) = (Sandbox::with_executor_clock(), Server::start(0));
        Breaker::named("echo").configure(BreakerConfig::new().failures(2));
        let mut client = client_of(layer.grpc(|_| false), server.address.port());
        for expected in [
            Code::DeadlineExceeded,
            Code::DeadlineExceeded,
            Code::Unavailable,
        ] {
            let mut request = Request::new(Bytes::from("hang"));
            if let Some(timeout) = own_timeout {
                request.set_timeout(timeout);
            }
            assert_eq!(
                client.unary(request, ASK, Raw).await.unwrap_err().code(),
                expected
            );
        }
    }
}

#[tokio::test]
async fn the_servers_own_timer_is_a_timeout_too() {
    let (_sandbox, server) = (Sandbox::enter(), Server::start(0));
    Breaker::named("echo").configure(BreakerConfig::new().failures(1));
    let mut client = client(
        RetryLayer::new("echo").breaker("echo"),
        server.address.port(),
    );
    assert_eq!(
        ask(&mut client, "expire").await,
        Err(Code::DeadlineExceeded)
    );
    assert_eq!(ask(&mut client, "hello").await, Err(Code::Unavailable));
}

#[tokio::test]
async fn each_try_carries_one_time_and_never_the_timeout_of_the_head() {
    let _sandbox = Sandbox::enter();
    let times_sent = async |layer: RetryLayer, own: Option<&str>| {
        let (sender, receiver) = std::sync::mpsc::channel();
        let busy = service_fn(move |request: http::Request<()>| {
            let times = request.headers().get_all("grpc-timeout").iter();
            sender
                .send(Vec::from_iter(times.map(|it| it.to_str().unwrap().to_owned())).join(","))
                .unwrap();
            let response = http::Response::builder().header("grpc-status", "14");
            std::future::ready(response.header("grpc-retry-pushback-ms", "0").body(()))
        });
        let mut request = http::Request::post(ASK).header("content-type", "application/grpc");
        if let Some(own) = own {
            request = request.header("grpc-timeout", own);
        }
        tower::ServiceExt::oneshot(layer.layer(busy), request.body(()).unwrap())
            .await
            .unwrap();
        Vec::from_iter(receiver.try_iter())
    };
    let policy = Policy::new()
        .max(1)
        .base(Duration::from_millis(400))
        .jitter(retry_runtime::Jitter::None);
    let layer = RetryLayer::new("echo")
        .policy(policy)
        .timeout(Duration::from_millis(50));
    assert_eq!(
        times_sent(layer.clone(), Some("1000000u")).await,
        ["1000m", "600m"]
    );
    assert_eq!(times_sent(layer.clone().propagate(), None).await, ["", ""]);
    let layer = layer
        .policy(policy.deadline(Duration::from_secs(9)))
        .propagate();
    assert_eq!(times_sent(layer, None).await, ["9000m", "8600m"]);
}

#[tokio::test]
async fn unavailable_in_the_trailers_is_a_failure_unless_a_message_came_first() {
    for (order, requests) in [("fail late", 2), ("break off", 5), ("refuse late", 5)] {
        let (_sandbox, server) = (Sandbox::enter(), Server::start(0));
        Breaker::named("echo").configure(BreakerConfig::new().failures(2));
        let mut client = client(
            RetryLayer::new("echo").breaker("echo"),
            server.address.port(),
        );
        for _ in 0..5 {
            ask(&mut client, order).await.unwrap_err();
        }
        assert_eq!(server.take_requests(), requests, "{order}");
    }
}

#[tokio::test]
async fn a_channel_that_is_wrapped_for_each_request_still_has_a_breaker() {
    let (_sandbox, server) = (Sandbox::enter(), Server::start(0));
    Breaker::named("echo").configure(BreakerConfig::new().failures(2));
    for _ in 0..20 {
        let mut client = client(
            RetryLayer::new("echo").breaker("echo"),
            server.address.port(),
        );
        ask(&mut client, "fail late").await.unwrap_err();
    }
    // The first service is not yet known to be one of many.
    assert_eq!(server.take_requests(), 1 + 2);
}

#[tokio::test]
async fn each_channel_has_its_own_state_which_its_clones_share() {
    let (_sandbox, dead, healthy) = (Sandbox::enter(), Server::start(0), Server::start(0));
    Breaker::named("echo").configure(BreakerConfig::new().failures(2));
    let layer = RetryLayer::new("echo").breaker("echo");
    let mut to_dead = client(layer.clone(), dead.address.port());
    let mut to_healthy = client(layer, healthy.address.port());
    ask(&mut to_dead, "14").await.unwrap_err();
    assert_eq!(
        ask(&mut to_dead.clone(), "hello").await,
        Err(Code::Unavailable)
    );
    assert_eq!(ask(&mut to_healthy, "hello").await, Ok("hello".into()));
}

#[tokio::test]
async fn a_message_is_copied_also_in_a_task_that_has_spent_its_budget() {
    let (_sandbox, server) = (Sandbox::enter(), Server::start(0));
    let mut client = client(RetryLayer::new("echo"), server.address.port());
    // tokio-stream's own streams ask the budget only under one of its features.
    let message = stream::once(tokio::task::coop::consume_budget()).map(|()| Bytes::from("14"));
    while tokio::task::coop::has_budget_remaining() {
        tokio::task::coop::consume_budget().await;
    }
    client
        .client_streaming(Request::new(message), ASK, Raw)
        .await
        .unwrap_err();
    assert_eq!(server.take_requests(), 4);
}

#[tokio::test]
async fn no_caller_repeats_a_write_after_unavailable_even_with_repeat_false() {
    let (_sandbox, server) = (Sandbox::enter(), Server::start(0));
    let mut client = client(RetryLayer::new("echo"), server.address.port());
    let place = retrying!(async || {
        let mut request = Request::new(Bytes::from("14"));
        request.extensions_mut().insert(Repeat(false));
        client.unary(request, ASK, Raw).await
    });
    place.await.unwrap_err();
    assert_eq!(server.take_requests(), 1);
}

#[tokio::test]
async fn a_stream_that_fails_after_its_handler_has_committed_is_not_asked_for_again() {
    for (order, requests) in [
        ("commit and break off", 1),
        ("break off", 4),
        ("commit and answer", 4),
    ] {
        let (_sandbox, server) = (Sandbox::enter(), Server::start(0));
        let client = client(RetryLayer::new("echo"), server.address.port());
        retrying!(async || {
            ask(&mut client.clone(), order).await.ok()?;
            None::<()>
        })
        .await;
        assert_eq!(server.take_requests(), requests, "{order}");
    }
}

#[tokio::test]
async fn the_layers_timeout_holds_inside_a_requests_own() {
    let (sandbox, server) = (Sandbox::enter(), Server::start(0));
    let layer = RetryLayer::new("echo").timeout(Duration::from_millis(50));
    let mut request = Request::new(Bytes::from("hang"));
    request.set_timeout(Duration::from_secs(20));
    let mut client = client(layer, server.address.port());
    let status = client.unary(request, ASK, Raw).await.unwrap_err();
    assert_eq!(
        (status.code(), sandbox.waits().len()),
        (Code::DeadlineExceeded, 3)
    );
}
