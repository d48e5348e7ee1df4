//! Copies a file that may not be there yet, with no tokio, and stops waiting on Ctrl-C.

use std::sync::Arc;
use std::{env, fs, io};

use retry_runtime::on::Transient;
use retry_runtime::retrying;

fn main() -> io::Result<()> {
    let [_, from, to] = &env::args_os().collect::<Vec<_>>()[..] else {
        return Err(io::Error::other("usage: copy_tool FROM TO"));
    };
    let interrupted = Arc::default();
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::clone(&interrupted))?;

    let bytes = retrying!(
        attempts = 6,
        base = "200ms",
        factor = 30,
        jitter = "equal",
        on = Transient | io::ErrorKind::NotFound,
        shutdown = &interrupted,
        on_retry = |error, info| println!(
            "{error}: attempt {} of {}",
            info.attempt(),
            info.max_attempts().unwrap_or(0)
        ),
        || fs::copy(from, to)
    )?;
    println!("copied {bytes} bytes");
    Ok(())
}
