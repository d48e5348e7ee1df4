//! A consumer that reconnects for ever, resumes from its cursor, and stops on Ctrl-C.

mod feed;

use std::io;
use std::net::SocketAddr;

use retry_runtime::retry;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

#[retry(
    worker = true,
    base = "100ms",
    factor = 4,
    jitter = "none",
    reset_after = "500ms",
    shutdown = stop.cancelled(),
    on_retry = |error, info| println!("{error}; reconnecting in {:?}", info.wait())
)]
async fn consume(feed: SocketAddr, cursor: &mut u64, stop: &CancellationToken) -> io::Result<()> {
    let mut connection = BufReader::new(TcpStream::connect(feed).await?);
    connection.write_u64(*cursor).await?;
    let mut lines = connection.lines();
    while let Some(item) = lines.next_line().await? {
        println!("{item}");
        *cursor += 1;
    }
    Err(io::Error::other("the feed hung up"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let (feed, stop, mut cursor) = (feed::start().await?, CancellationToken::new(), 0);
    let (result, signal) = tokio::join!(consume(feed, &mut cursor, &stop), async {
        let _cancel = stop.clone().drop_guard();
        tokio::signal::ctrl_c().await
    });
    println!("stopped before item {cursor}: {result:?}");
    signal
}
