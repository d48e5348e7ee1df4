//! A loopback server with one queue that never drops abandoned work, and a steady stream of calls
//! to it.

use std::io;
use std::ops::Range;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

pub const CAPACITY: u32 = 300;
pub const SECONDS: usize = 50;
const LATENCY: Duration = Duration::from_millis(20);
const STALL: Range<Duration> = Duration::from_secs(10)..Duration::from_secs(20);

#[derive(Clone, Copy)]
pub struct Scenario {
    pub title: &'static str,
    calls_a_second: u32,
    stalls: bool,
}

pub const SCENARIOS: [Scenario; 3] = [
    Scenario {
        title: "280 calls a second, and a stall of 10 s",
        calls_a_second: 280,
        stalls: true,
    },
    Scenario {
        title: "600 calls a second",
        calls_a_second: 600,
        stalls: false,
    },
    Scenario {
        title: "1,500 calls a second",
        calls_a_second: 1_500,
        stalls: false,
    },
];

pub struct Results {
    /// Successes in each second.
    pub goodput: [u32; SECONDS],
    /// The share of the calls after the stall that succeeded; or, without one, goodput against
    /// capacity.
    pub score: f64,
}

impl Scenario {
    pub async fn run<F: Future<Output = bool> + Send + 'static>(
        self,
        client: Client,
        call: impl Fn(Client) -> F,
    ) -> Results {
        let (start, mut calls) = (client.start, JoinSet::new());
        for number in 0..self.calls_a_second * SECONDS as u32 {
            let began = Duration::from_secs(number.into()) / self.calls_a_second;
            sleep_until(start + began).await;
            let call = call(client.clone());
            calls.spawn(async move { call.await.then(|| (began, start.elapsed())) });
        }
        let (mut goodput, mut after_stall) = ([0; SECONDS], 0);
        for (began, ended) in calls.join_all().await.into_iter().flatten() {
            goodput
                .get_mut(ended.as_secs() as usize)
                .into_iter()
                .for_each(|count| *count += 1);
            after_stall += u32::from(began >= STALL.end);
        }
        let score = match self.stalls {
            true => {
                f64::from(after_stall)
                    / f64::from(self.calls_a_second)
                    / (SECONDS as f64 - STALL.end.as_secs_f64())
            }
            false => f64::from(goodput.iter().sum::<u32>()) / f64::from(CAPACITY) / SECONDS as f64,
        };
        Results { goodput, score }
    }

    /// Starts a server, and connects to it. A request is one byte, and so is its answer.
    pub async fn connect(self) -> io::Result<Client> {
        let (listener, start) = (TcpListener::bind("127.0.0.1:0").await?, Instant::now());
        let stream = TcpStream::connect(listener.local_addr()?).await?;
        self.serve(listener.accept().await?.0, start)?;

        stream.set_nodelay(true)?;
        let (mut reader, mut writer) = stream.into_split();
        let ((requests, mut to_send), (sent, mut to_answer)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        tokio::spawn(async move {
            while let Some(caller) = to_send.recv().await {
                sent.send(caller).ok().zip(writer.write_u8(0).await.ok())?;
            }
            Some(())
        });
        tokio::spawn(async move {
            while let Some(caller) = to_answer.recv().await.zip(reader.read_u8().await.ok()) {
                let _ = oneshot::Sender::send(caller.0, ());
            }
        });
        Ok(Client { requests, start })
    }

    fn serve(self, stream: TcpStream, start: Instant) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let ((mut reader, mut writer), (queue, mut answers)) =
            (stream.into_split(), mpsc::unbounded_channel());
        tokio::spawn(async move {
            let mut free_at = Duration::ZERO;
            while reader.read_u8().await.is_ok() {
                let begins = free_at.max(start.elapsed());
                let begins = if self.stalls && STALL.contains(&begins) {
                    STALL.end
                } else {
                    begins
                };
                free_at = begins + Duration::from_secs(1) / CAPACITY;
                let _ = queue.send(start + free_at + LATENCY);
            }
        });
        tokio::spawn(async move {
            while let Some(due) = answers.recv().await {
                sleep_until(due).await;
                writer.write_u8(0).await?;
            }
            io::Result::Ok(())
        });
        Ok(())
    }
}

/// All requests share one connection, and are answered in order.
#[derive(Clone)]
pub struct Client {
    requests: mpsc::UnboundedSender<oneshot::Sender<()>>,
    start: Instant,
}

impl Client {
    pub async fn request(&self) -> io::Result<()> {
        let (caller, answer) = oneshot::channel();
        self.requests.send(caller).map_err(io::Error::other)?;
        answer.await.map_err(io::Error::other)
    }
}
