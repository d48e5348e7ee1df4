//! A loopback feed that keeps dying. Its third connection lasts a while, and from the sixth on it
//! is down for good.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

const ITEMS_BY_CONNECTION: [u64; 5] = [1, 1, 20, 1, 1];

pub async fn start() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr();
    tokio::spawn(serve(listener));
    address
}

async fn serve(listener: TcpListener) -> io::Result<()> {
    for items in ITEMS_BY_CONNECTION {
        let (mut consumer, _) = listener.accept().await?;
        let cursor = consumer.read_u64().await?;
        for item in cursor..cursor + items {
            tokio::time::sleep(Duration::from_millis(if items > 1 { 40 } else { 0 })).await;
            consumer
                .write_all(format!("item {item}\n").as_bytes())
                .await?;
        }
    }
    Ok(())
}
