//! What it costs to keep a write from being repeated, and to call one function inside another. No
//! peer does either.

use retry_runtime::on::Transient;
use retry_runtime::{commit, retry};

use super::{Answer, Subject, work};

#[retry(on = Transient)]
#[inline(never)]
fn with_commit(input: u64) -> Answer {
    commit!(work(input))
}

struct Transaction;

impl Transaction {
    #[inline(never)]
    fn commit(self) -> std::io::Result<()> {
        std::hint::black_box(Ok(()))
    }
}

#[retry(on = Transient, transaction(transaction = Transaction))]
#[inline(never)]
fn in_transaction(input: u64) -> Answer {
    work(input)
}

#[retry(on = Transient)]
#[inline(never)]
fn inner(input: u64) -> Answer {
    work(input)
}

#[retry(on = Transient)]
#[inline(never)]
fn outer(input: u64) -> Answer {
    inner(input)
}

pub const WRITES: [Subject; 4] = [
    ("bare", work),
    ("commit!", with_commit),
    ("a transaction", in_transaction),
    ("a call inside a call", outer),
];
