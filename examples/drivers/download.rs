//! Downloads 100 MB from a server that hangs up after every megabyte.

#[path = "support/cut_file.rs"]
mod cut_file;

use indicatif::{ProgressBar, ProgressStyle};

const SIZE: usize = 100_000_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let url = cut_file::serve_file(SIZE, 1_000_000)?;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("file");

    let bar =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("{wide_bar} {bytes}")?);
    let size = retry_middleware::download(&client, url, &path)
        .on_progress(|progress| {
            bar.set_length(progress.total.unwrap_or(progress.received));
            bar.set_position(progress.received);
        })
        .await?;
    bar.finish();

    anyhow::ensure!(
        std::fs::read(path)? == cut_file::contents(0, SIZE),
        "a byte is out of place"
    );
    println!("{size} bytes arrived, each in its place");
    Ok(())
}
