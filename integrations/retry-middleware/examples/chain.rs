//! The requests at each hop of a chain whose last service is down, with and without the layers.

#[path = "support/chain.rs"]
mod chain;

use axum::http::StatusCode;
use chain::{Service, call_through};
use retry_middleware::InboundLayer;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("requests at the               first  second   third    last");
    let inbound = InboundLayer::new();
    for (title, inbound) in [
        ("plain retries", None),
        ("InboundLayer, propagate()", Some(inbound)),
        ("and nested_inner()", Some(inbound.nested_inner())),
    ] {
        let down = Service::start(None, async |_| StatusCode::SERVICE_UNAVAILABLE).await;
        let (_, requests) = call_through(down, inbound).await;
        println!(
            "{title:<27}{}",
            requests.map(|count| format!("{count:>8}")).concat()
        );
    }
}
