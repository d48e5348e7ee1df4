use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use retry_runtime::{retry, retrying};

fn pass<T>(_: T) -> io::Result<()> {
    Ok(())
}

pub struct Sink {
    socket: TcpStream,
    file: File,
    out: Box<dyn Write>,
    rows: Vec<u8>,
    text: String,
    log: Option<File>,
    shared: Arc<Mutex<Vec<u8>>>,
    by_key: HashMap<u8, Vec<u8>>,
    seen: HashSet<u8>,
}

impl Sink {
    #[retry] pub fn write(&mut self) -> io::Result<()> { self.socket.write_all(b"x") }
    #[retry] pub fn write_shared(&self) -> io::Result<()> { (&self.socket).write_all(b"x") }
    #[retry] pub fn format(&mut self) -> io::Result<()> { writeln!(self.out, "x")?; Ok(()) }
    #[retry] pub fn lend(&mut self) -> io::Result<()> { pass(&mut self.out) }
    #[retry] pub fn read(&mut self) -> io::Result<()> { self.file.read_exact(&mut [0]) }
    #[retry] pub fn at_the_end(&mut self) -> io::Result<()> { self.file.seek(SeekFrom::End(0))?; self.file.write_all(b"x") }
    #[retry] pub fn push(&mut self) -> io::Result<()> { self.rows.push(1); pass(())?; Ok(()) }
    #[retry] pub fn in_a_loop(&mut self) -> io::Result<()> { for row in 0..3 { pass(())?; self.rows.push(row); } Ok(()) }
    #[retry] pub fn in_a_closure(&mut self) -> io::Result<()> { let mut add = || self.rows.extend([1]); add(); pass(()) }
    #[retry] pub fn text(&mut self) -> io::Result<()> { _ = write!(self.text, "x"); pass(()) }
    #[retry] pub fn in_one_branch(&mut self) -> io::Result<()> { if self.seen.is_empty() { self.rows.push(1); } else { return Ok(()); } pass(()) }
    #[retry] pub fn cleared_at_times(&mut self) -> io::Result<()> { if self.seen.is_empty() { self.rows.clear(); } self.rows.push(1); pass(()) }
    #[retry] pub fn cleared_once_read(&mut self) -> io::Result<()> { let rows = self.rows.clone(); self.rows.clear(); pass(rows) }
    #[retry(until = |done| *done)] pub fn rejected(&mut self) -> io::Result<bool> { self.rows.push(1); Ok(false) }
    #[retry] pub fn optional(&mut self) -> io::Result<()> { match self.log.as_mut() { Some(log) => log.write_all(b"x"), None => Ok(()) } }
    #[retry] pub fn locked(&self) -> io::Result<()> { self.shared.lock().unwrap().push(1); pass(()) }
    #[retry(restore(self.rows))] pub fn other_field(&mut self) -> io::Result<()> { self.by_key.entry(1).or_default().push(1); pass(()) }
    #[retry] pub fn taken_apart(&mut self) -> io::Result<()> { let Self { socket, .. } = self; socket.write_all(b"x") }
    #[retry] pub fn removed(&mut self) -> io::Result<()> { let rows = self.by_key.remove(&1); pass(rows) }
    #[retry] pub fn once(&mut self) -> io::Result<()> { if self.seen.insert(1) { pass(()) } else { Ok(()) } }
    pub fn in_a_block(&mut self) -> io::Result<()> { retrying!(|| { self.rows.push(1); pass(()) }) }
}

#[retry] pub fn field_of_argument(sink: &mut Sink) -> io::Result<()> { sink.socket.write_all(b"x") }
#[retry] pub fn behind_a_lock(file: &Mutex<File>) -> io::Result<()> { file.lock().unwrap().write_all(b"x") }

fn main() {}
