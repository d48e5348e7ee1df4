//! A reqwest client with a timeout per attempt, a breaker per host and one budget, against a server
//! that misbehaves.

#[path = "../support/http_server.rs"]
pub mod http_server;

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use http_server::{Reply, serve};
use reqwest::{Client, Url};
use retry_runtime::events::{self, Event};
use retry_runtime::http::CheckStatus;
use retry_runtime::on::Transient;
use retry_runtime::retry;

/// Reading the body is part of the attempt, since a connection can break there too.
#[retry(max = 4, base = "20ms", timeout = "1s", on = Transient, breaker = "http", key = url.origin(), budget = "http")]
pub async fn get(client: &Client, url: &Url) -> anyhow::Result<String> {
    Ok(client
        .get(url.clone())
        .send()
        .await?
        .check_status()?
        .text()
        .await?)
}

/// A POST is only safe to repeat if the server can tell that it is the same one.
#[retry(base = "20ms", timeout = "1s", on = Transient, breaker = "http", key = url.origin(), budget = "http", attempt = attempt)]
pub async fn create(client: &Client, url: &Url) -> anyhow::Result<String> {
    let request = client
        .post(url.clone())
        .header("Idempotency-Key", attempt.idempotency_key());
    Ok(request.send().await?.check_status()?.text().await?)
}

pub fn url(server: SocketAddr) -> Url {
    format!("http://{server}/")
        .parse()
        .expect("an address makes a URL")
}

/// Gives these replies in turn, and 503 from then on.
pub fn scripted(replies: impl IntoIterator<Item = Reply>) -> std::io::Result<Url> {
    let replies = Mutex::new(Vec::from_iter(replies).into_iter());
    serve(move |_| replies.lock().unwrap().next().unwrap_or(Reply::Status(503))).map(url)
}

/// Creates a record for each new key, and loses the reply that says so.
pub fn forgetful(records: Arc<Mutex<HashSet<String>>>) -> std::io::Result<Url> {
    let server = serve(move |request| match request.header("Idempotency-Key") {
        Some(key) if records.lock().unwrap().insert(key.to_owned()) => Reply::Reset,
        Some(_) => Reply::Ok("created".into()),
        None => Reply::Status(400),
    });
    server.map(url)
}

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> anyhow::Result<()> {
    let _printer = events::subscribe(|event| match event {
        Event::Retry {
            wait,
            error: Some(error),
            ..
        } => println!("  {}; waiting {wait:.0?}", error.text),
        Event::Breaker { to, .. } => println!("  the breaker is {to}"),
        _ => {}
    });
    let client = Client::builder().no_proxy().build()?;
    let show = |result: anyhow::Result<String>| {
        println!("  => {}", result.unwrap_or_else(|error| error.to_string()))
    };

    println!("a host that is down, twice");
    let down = scripted([])?;
    show(get(&client, &down).await);
    show(get(&client, &down).await);

    println!("another host, having a bad moment");
    let replies = [
        Reply::RetryAfter(429, "1"),
        Reply::RetryAfter(503, "0.2"),
        Reply::Reset,
        Reply::Hang,
        Reply::Ok("hello".into()),
    ];
    show(get(&client, &scripted(replies)?).await);

    println!("a page that does not exist");
    show(get(&client, &scripted([Reply::Status(404)])?).await);

    println!("a POST whose first reply is lost");
    let records = Arc::default();
    show(create(&client, &forgetful(Arc::clone(&records))?).await);
    println!("  the server has {} record", records.lock().unwrap().len());
    Ok(())
}
