//! Reloads a settings file to switch retries off and on while calls are running.

#[path = "../support/http_server.rs"]
mod http_server;

use std::error::Error;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io, thread};

use http_server::{Reply, get, serve};
use retry_runtime::{Settings, retry};

#[retry(name = "app::mail::send", max = 3, base = "1ms")]
fn send(mailer: SocketAddr) -> io::Result<String> {
    get(mailer, "/send")
}

/// A file with a mistake never gets as far as `apply`, so the old settings stay.
fn reload(path: &Path) -> Result<(), Box<dyn Error>> {
    toml::from_str::<Settings>(&fs::read_to_string(path)?)?.apply();
    Ok(())
}

const EDITS: [(&str, &str); 5] = [
    ("an empty file", ""),
    (
        "retries off",
        "[overrides]\n'app::mail::*' = { at_most = 0 }",
    ),
    (
        "a mistake",
        "[overrides]\n'app::mail::*' = { max = 5, base = 2 }",
    ),
    (
        "one retry",
        "[overrides]\n'app::mail::*' = 'at_most = 1, base = 2ms'",
    ),
    ("empty again", ""),
];

static CALLS: AtomicU32 = AtomicU32::new(0);
static REQUESTS: AtomicU32 = AtomicU32::new(0);

fn main() -> Result<(), Box<dyn Error>> {
    let mailer = serve(|_| {
        REQUESTS.fetch_add(1, Relaxed);
        Reply::Status(503)
    })?;
    for _ in 0..4 {
        thread::spawn(move || {
            loop {
                let _ = send(mailer);
                CALLS.fetch_add(1, Relaxed);
                thread::sleep(Duration::from_millis(10));
            }
        });
    }

    let file = tempfile::NamedTempFile::new()?;
    for (edit, text) in EDITS {
        fs::write(&file, text)?;
        if let Err(error) = reload(file.path()) {
            println!("refused: {}", error.to_string().trim());
        }
        thread::sleep(Duration::from_secs(1));
        let (calls, requests) = (CALLS.swap(0, Relaxed), REQUESTS.swap(0, Relaxed));
        println!(
            "{edit:<14} {calls:>4} calls, {:.1} requests each",
            f64::from(requests) / f64::from(calls)
        );
    }
    Ok(())
}
