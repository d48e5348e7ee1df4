//! A store on a private socket, and workers that are this test program again.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use retry_redis::Fleet;
use retry_runtime::http::HttpError;
use retry_runtime::{Limiter, LimiterConfig, retrying};
use tempfile::TempDir;

pub const PASSWORD: &str = "hunter2";
const URL: &str = "RETRY_REDIS_TEST_URL";

pub fn secs(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

pub struct Server {
    process: Child,
    folder: TempDir,
}

impl Server {
    pub fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), &[])
    }

    pub fn start_in(folder: TempDir, more_arguments: &[&str]) -> Self {
        let server = Self {
            process: Self::run(&folder, more_arguments),
            folder,
        };
        server.connect();
        server
    }

    fn run(folder: &TempDir, more_arguments: &[&str]) -> Child {
        let arguments = [
            "--port",
            "0",
            "--unixsocket",
            "socket",
            "--save",
            "",
            "--requirepass",
            PASSWORD,
        ];
        Command::new("redis-server")
            .args(arguments)
            .args(more_arguments)
            .current_dir(folder)
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    }

    pub fn url(&self) -> String {
        format!(
            "redis+unix://{}/socket?pass={PASSWORD}",
            self.folder.path().display()
        )
    }

    pub fn connect(&self) -> redis::Connection {
        let client = redis::Client::open(self.url()).unwrap();
        (0..500)
            .find_map(|_| {
                client
                    .get_connection()
                    .inspect_err(|_| sleep(secs(0.01)))
                    .ok()
            })
            .unwrap()
    }

    pub fn kill(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }

    pub fn restart(&mut self) {
        self.process = Self::run(&self.folder, &[]);
    }

    pub fn signal(&self, signal: &str) {
        let command = format!("kill {signal} {}", self.process.id());
        assert!(
            Command::new("sh")
                .args(["-c", &command])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Worker {
    process: Child,
    calls: Arc<AtomicU32>,
}

impl Worker {
    pub fn start(url: &str) -> Self {
        Self::start_with(url, &[])
    }

    pub fn start_with(url: &str, variables: &[(&str, &str)]) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.envs(variables.iter().copied());
        let test = "harness::a_worker_keeps_its_expected_share_if_the_store_never_answers";
        command
            .args([test, "--exact", "--ignored", "--nocapture"])
            .env(URL, url);
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (lines, calls) = (
            BufReader::new(process.stdout.take().unwrap()).lines(),
            Arc::<AtomicU32>::default(),
        );
        let counted = calls.clone();
        spawn(move || {
            lines
                .map_while(Result::ok)
                .filter(|line| line == "call")
                .for_each(|_| _ = counted.fetch_add(1, SeqCst))
        });
        Self { process, calls }
    }

    /// `busy`, `idle`, `hint`, or `keys` for calls with two keys, of which only the first is
    /// counted.
    pub fn tell(&mut self, command: &str) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{command}").unwrap();
    }

    /// It pauses its limiter and returns from its program.
    pub fn pause_and_exit(mut self) {
        self.tell("exit");
        assert!(self.process.wait().unwrap().success());
    }

    pub fn log(mut self) -> String {
        self.process.kill().unwrap();
        io::read_to_string(self.process.stderr.take().unwrap()).unwrap()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// The calls a second of each, over the coming seconds.
pub fn rates(title: &str, workers: &[Worker], seconds: f64) -> Vec<f64> {
    let (start, before) = (
        Instant::now(),
        Vec::from_iter(workers.iter().map(|worker| worker.calls.load(SeqCst))),
    );
    sleep(secs(seconds));
    let rate = |(worker, before): (&Worker, u32)| {
        f64::from(worker.calls.load(SeqCst) - before) / start.elapsed().as_secs_f64()
    };
    let rates = Vec::from_iter(workers.iter().zip(before).map(rate));
    println!(
        "{title}: {rates:.1?}, {:.1} in all",
        rates.iter().sum::<f64>()
    );
    rates
}

/// `Worker::start` runs this test too, and it is then the worker's program.
#[test]
#[ignore = "it takes real time, as the other tests of workers do"]
fn a_worker_keeps_its_expected_share_if_the_store_never_answers() {
    if let Ok(url) = std::env::var(URL) {
        return work(&url);
    }
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut worker = Worker::start(&format!("redis://{}", silent.local_addr().unwrap()));
    worker.tell("busy");
    sleep(secs(1.5));
    assert!((5.0..=40.0).contains(&rates("one of four, with no store", &[worker], 2.0)[0]));
}

fn work(url: &str) {
    static IS_BUSY: AtomicBool = AtomicBool::new(false);
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    Limiter::named("api").configure(LimiterConfig::new().rate(100, secs(1.0)));
    let _fleet = Fleet::new(url)
        .unwrap()
        .share(Limiter::named("api"))
        .expected_members(4)
        .start();
    spawn(|| {
        loop {
            match IS_BUSY
                .load(SeqCst)
                .then(|| retrying!(limiter = "api", || writeln!(io::stdout(), "call")))
            {
                Some(Err(error)) => eprintln!("failed: {error}"),
                Some(Ok(())) => {}
                None => sleep(secs(0.01)),
            }
        }
    });
    for command in io::stdin().lines().map(Result::unwrap) {
        match &*command {
            "hint" => {
                let was_busy = IS_BUSY.swap(false, SeqCst);
                while Limiter::named("api").paused_for().is_zero() {
                    let refusal = || HttpError::new(429).retry_after("5").into();
                    _ = retrying!(
                        max = 0,
                        limiter = "api",
                        || io::Result::<()>::Err(refusal())
                    );
                }
                IS_BUSY.store(was_busy, SeqCst);
            }
            "keys" => {
                for line in ["call", "other call"] {
                    spawn(move || {
                        while retrying!(limiter = "api", limiter_key = line, || writeln!(
                            io::stdout(),
                            "{line}"
                        ))
                        .is_ok()
                        {}
                    });
                }
            }
            "exit" => return Limiter::named("api").pause(secs(600.0)),
            _ => IS_BUSY.store(command == "busy", SeqCst),
        }
    }
}
