//! Downloads 100 MB from a server that hangs up after every megabyte.

#[path = "support/cut_file.rs"]
mod cut_file;

use std::io::{Seek, Write};

use anyhow::ensure;
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use retry_runtime::http::CheckStatus;
use retry_runtime::on::Transient;
use retry_runtime::resuming;

const SIZE: usize = 100_000_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let (client, url) = (
        reqwest::Client::builder().no_proxy().build()?,
        cut_file::serve_file(SIZE, 1_000_000, || 1)?,
    );
    let bar = ProgressBar::new(SIZE as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {bytes} {msg}")?);
    let (mut version, mut cuts) = (None, 0);
    let mut chunks = resuming!(
        on = Transient,
        timeout = "30s",
        on_retry = |_, _| {
            cuts += 1;
            bar.set_message(format!("cut off {cuts} times"));
        },
        from = 0,
        next = |at, chunk| *at += chunk.len(),
        async |at: usize| {
            let reply = client
                .get(&url)
                .header("range", format!("bytes={at}-"))
                .send()
                .await?
                .check_status()?;
            let found = reply.headers().get("etag").cloned();
            ensure!(
                *version.get_or_insert(found.clone()) == found,
                "the file has changed"
            );
            ensure!(at == 0 || reply.status() == 206, "the server cannot resume");
            anyhow::Ok(reply.bytes_stream())
        }
    );

    let mut file = tempfile::tempfile()?;
    while let Some(chunk) = chunks.try_next().await? {
        ensure!(
            chunk == cut_file::contents(bar.position() as usize, chunk.len()),
            "a byte is out of place"
        );
        bar.wrap_write(&file).write_all(&chunk)?;
    }
    drop(chunks);
    bar.finish();
    println!(
        "{} bytes arrived, each in its place, through {cuts} cuts",
        file.stream_position()?
    );
    Ok(())
}
