//! Calls a loopback server that stalls on one request in fifty, with and without hedging.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use retry_runtime::retry;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

const CALLERS: usize = 10;
const CALLS: usize = 5_000;
static REQUESTS: AtomicU32 = AtomicU32::new(0);

#[retry(timeout = "2s")]
async fn plain(server: SocketAddr) -> io::Result<u8> {
    TcpStream::connect(server).await?.read_u8().await
}

#[retry(timeout = "2s", hedge = "p95")]
async fn hedged(server: SocketAddr) -> io::Result<u8> {
    TcpStream::connect(server).await?.read_u8().await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let server = listener.local_addr()?;
    tokio::spawn(serve(listener));
    println!(
        "{:14}{:>10}{:>10}{:>10}{:>16}",
        "", "p50", "p99", "p99.9", "extra requests"
    );
    measure("plain", move || plain(server)).await?;
    measure("hedge = \"p95\"", move || hedged(server)).await
}

async fn serve(listener: TcpListener) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let number = REQUESTS.fetch_add(1, Relaxed);
        let millis = if number % 50 == 49 {
            300
        } else {
            2 + number % 7
        };
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(millis.into())).await;
            stream.write_u8(1).await
        });
    }
}

async fn measure<F>(title: &str, call: impl Fn() -> F + Copy + Send + 'static) -> io::Result<()>
where
    F: Future<Output = io::Result<u8>> + Send,
{
    let (before, mut callers) = (REQUESTS.load(Relaxed), JoinSet::new());
    for _ in 0..CALLERS {
        callers.spawn(async move {
            let mut times = Vec::new();
            for _ in 0..CALLS / CALLERS {
                let start = Instant::now();
                call().await?;
                times.push(start.elapsed());
            }
            io::Result::Ok(times)
        });
    }
    let mut times = callers
        .join_all()
        .await
        .into_iter()
        .collect::<io::Result<Vec<_>>>()?
        .concat();
    times.sort();
    let [median, p99, p999] =
        [500, 990, 999].map(|rank| format!("{:.1?}", times[CALLS * rank / 1_000]));
    let extra = 100.0 * (f64::from(REQUESTS.load(Relaxed) - before) / CALLS as f64 - 1.0);
    println!("{title:14}{median:>10}{p99:>10}{p999:>10}{extra:>15.1}%");
    Ok(())
}
