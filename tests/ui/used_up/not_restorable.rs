use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use retry_runtime::retry;

pub struct Batch {
    rows: Vec<u8>,
    socket: TcpStream,
    shared: Arc<Mutex<Vec<u8>>>,
}

fn change<T>(_: &mut T) -> Option<()> {
    None
}

impl Batch {
    #[retry(restore(self))] pub fn not_clone(&mut self) -> Option<u8> { self.rows.pop() }
    #[retry(restore(self.socket))] pub fn socket(&mut self) -> Option<()> { change(&mut self.socket) }
    #[retry(restore(self.shared))] pub fn handle(&mut self) -> Option<()> { change(&mut self.shared) }
    #[retry(restore(self, self.rows))] pub fn twice(&mut self) -> Option<u8> { self.rows.pop() }
    #[retry(clone(self.rows))] pub fn cloned(&mut self) -> Option<u8> { self.rows.pop() }
}

#[retry(restore(self.rows))] pub fn without_self() -> Option<u8> { None }

fn main() {}
