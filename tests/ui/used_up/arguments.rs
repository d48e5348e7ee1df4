use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, mpsc};

use retry_runtime::retry;

fn pass<T>(_: T) -> io::Result<()> {
    Ok(())
}

#[retry] pub fn reader(body: &mut impl Read) -> io::Result<()> { pass(body) }
#[retry] pub fn dynamic_reader(body: &mut dyn Read) -> io::Result<()> { pass(body) }
#[retry] pub fn shared_file(body: &File) -> io::Result<()> { pass(body) }
#[retry] pub fn owned_file(body: File) -> io::Result<()> { pass(&body) }
#[retry] pub fn counted_socket(peer: &Arc<TcpStream>) -> io::Result<()> { pass(peer.clone()) }
#[retry(clone(body))] pub fn cloned_file(body: Arc<File>) -> io::Result<()> { pass(body) }
#[retry(clone(body))] pub fn cloned_reader(body: impl Read + Clone) -> io::Result<()> { pass(body) }
#[retry] pub fn items(rows: &mut impl Iterator) -> io::Result<()> { pass(rows) }
#[retry] pub fn channel(rows: &mpsc::Receiver<u8>) -> io::Result<()> { pass(rows.try_iter()) }
#[retry] pub fn writer(out: &mut impl Write) -> io::Result<()> { pass(out) }
#[retry] pub fn bytes(out: &mut Vec<u8>) -> io::Result<()> { pass(out) }
#[retry] pub fn map(out: &mut HashMap<u8, u8>) -> io::Result<()> { pass(out.remove(&1)) }
#[retry] pub async fn tokio_reader(body: &mut impl tokio::io::AsyncRead) -> io::Result<()> { pass(body) }
#[retry] pub async fn tokio_writer(out: &mut impl tokio::io::AsyncWrite) -> io::Result<()> { pass(out) }
#[retry] pub async fn tokio_channel(rows: &mut tokio::sync::mpsc::Receiver<u8>) -> io::Result<()> { pass(rows) }
#[retry] pub async fn futures_reader(body: &mut impl futures_io::AsyncRead) -> io::Result<()> { pass(body) }
#[retry] pub async fn futures_writer(out: &mut impl futures_io::AsyncWrite) -> io::Result<()> { pass(out) }
#[retry] pub async fn stream(rows: &mut impl futures_core::Stream) -> io::Result<()> { pass(rows) }

fn main() {}
