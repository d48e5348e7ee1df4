use std::fs::File;
use std::io::{self, Read};

use retry_runtime::{retry, retrying};

fn pass<T>(_: T) -> io::Result<()> {
    Ok(())
}

pub fn lent(mut file: File) -> io::Result<()> { retrying!(|| pass(&mut file)) }
pub fn shared(file: File) -> io::Result<()> { retrying!(|| pass(&file)) }
pub fn read(body: &mut dyn Read) -> io::Result<usize> { retrying!(|| body.read(&mut [0])) }
pub fn passed(body: &File) -> io::Result<()> { retrying!(|| pass(body)) }
pub fn filled(mut out: Vec<u8>) -> io::Result<()> { retrying!(|| loop { out.push(0); pass(())?; if out.len() > 9 { break pass(()) } }) }
pub fn popped(mut rows: Vec<u8>) -> io::Result<()> { retrying!(|| pass(rows.pop())) }
pub fn appended(mut text: String) -> io::Result<()> { retrying!(|| { text += "a"; pass(()) }) }
pub async fn selected(file: File) -> io::Result<()> { retrying!(async || tokio::select! { done = async { pass(&file) } => done }).await }
pub async fn duplicated(file: &tokio::fs::File) -> io::Result<()> { retrying!(async || pass(file.try_clone().await?)).await }

#[retry]
pub fn before_the_block(open: fn() -> File) -> impl Future<Output = io::Result<()>> {
    let file = open();
    async move { pass(&file) }
}

fn main() {}
