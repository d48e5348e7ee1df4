use std::collections::VecDeque;
use std::sync::Mutex;
use std::{io, mem};

use retry_runtime::retry;

fn pass<T>(_: T) -> io::Result<()> {
    Ok(())
}

pub struct Batch {
    pending: Vec<u8>,
    next: Option<u8>,
    queue: VecDeque<u8>,
    shared: Mutex<Vec<u8>>,
}

impl Batch {
    #[retry] pub fn drain(&mut self) -> io::Result<()> { pass(self.pending.drain(..)) }
    #[retry] pub fn take(&mut self) -> io::Result<()> { pass(mem::take(&mut self.pending)) }
    #[retry] pub fn replace(&mut self) -> io::Result<()> { pass(mem::replace(&mut self.pending, Vec::new())) }
    #[retry] pub async fn split(&mut self) -> io::Result<()> { pass(self.pending.split_off(0)) }
    #[retry(keep(self.pending))] pub fn other_field(&mut self) -> io::Result<()> { pass(self.queue.pop_front()) }
    #[retry] pub fn in_a_macro(&mut self) -> io::Result<()> { pass(matches!(self.pending.pop(), Some(1..))) }
    #[retry] pub fn locked(&self) -> io::Result<()> { let mut rows = self.shared.lock().unwrap(); pass(rows.pop()) }
    #[retry] pub fn if_locked(&self) -> io::Result<()> { let Ok(mut rows) = self.shared.lock() else { return Ok(()) }; pass(rows.pop()) }
    #[retry] pub fn swap(&mut self) -> io::Result<()> { let mut rows = Vec::new(); mem::swap(&mut self.pending, &mut rows); pass(rows) }
    #[retry] pub fn remove(&mut self) -> io::Result<()> { pass(self.pending.remove(0)) }
    #[retry] pub fn option(&mut self) -> io::Result<()> { pass(self.next.take()) }
    #[retry] pub fn cleared_early(&mut self) -> io::Result<()> { let rows = self.pending.clone(); self.pending.drain(..); pass(rows) }
}

static ROWS: Mutex<Vec<u8>> = Mutex::new(Vec::new());

#[retry] pub fn in_a_static() -> io::Result<()> { pass(ROWS.lock().unwrap().pop()) }
#[retry] pub fn behind_a_lock(rows: &Mutex<Vec<u8>>) -> io::Result<()> { pass(rows.lock().unwrap().pop()) }
#[retry(clone(rows))] pub fn behind_a_handle(rows: std::sync::Arc<Mutex<Vec<u8>>>) -> io::Result<()> { pass(rows.clone().lock().unwrap().pop()) }
#[retry] pub fn field_of_argument(batch: &mut Batch) -> io::Result<()> { pass(batch.pending.pop()) }
#[retry] pub fn argument(rows: &mut Vec<u8>) -> io::Result<()> { pass(rows.drain(..)) }

fn main() {}
