use std::collections::HashSet;
use std::io;
use std::sync::Mutex;

use retry_runtime::{commit, retry, retrying};

pub struct Transaction;

impl Transaction {
    fn commit(self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Account {
    balance: i32,
    created: Option<u8>,
    history: Vec<i32>,
    parts: Vec<Account>,
}

impl Account {
    #[retry(transaction(tx = Transaction))] pub fn assign(&mut self) -> io::Result<()> { self.created = Some(1); Ok(()) }
    #[retry(transaction(tx = Transaction))] pub fn push_last(&mut self) -> io::Result<()> { self.history.push(1); Ok(()) }
    #[retry(transaction(tx = Transaction))] pub fn each(&mut self) -> io::Result<()> { for part in &mut self.parts { part.balance += 1; } Ok(()) }
}

#[retry(transaction(tx = Transaction))] pub fn field(account: &mut Account) -> io::Result<()> { account.balance -= 7; Ok(()) }
#[retry(transaction(tx = Transaction))] pub fn whole(balance: &mut i32) -> io::Result<()> { *balance -= 7; Ok(()) }
#[retry] pub fn by_hand(account: &mut Account) -> io::Result<()> { account.balance -= 7; commit!(Transaction.commit()) }
#[retry(transaction(tx = Transaction))] pub fn locked(account: &Mutex<Account>) -> io::Result<()> { account.lock().unwrap().balance -= 7; Ok(()) }
#[retry(transaction(tx = Transaction))] pub fn cached(done: &mut HashSet<u8>) -> io::Result<()> { if !done.contains(&1) { done.insert(1); } Ok(()) }
#[retry(restore(account.history))] pub fn out_of_step(account: &mut Account) -> io::Result<u8> { while account.balance < 9 { account.history.push(1); account.balance += 1; } "".parse().map_err(io::Error::other) }
pub fn block(account: &mut Account) -> io::Result<()> { retrying!(transaction(tx = Transaction), || -> io::Result<()> { account.balance -= 7; Ok(()) }) }

fn main() {}
