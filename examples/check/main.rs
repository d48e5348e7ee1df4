//! `check_retries` finds a double charge, and then passes the mended function.

use std::collections::BTreeSet;
use std::time::Instant;
use std::{io, panic};

use retry_runtime::on::Transient;
use retry_runtime::retry;
use retry_runtime::testing::check_retries_blocking;

#[derive(Default)]
struct Bank {
    charges: Vec<u32>,
    keys: BTreeSet<String>,
}

impl Bank {
    fn charge(&mut self, amount: u32, key: Option<&str>) -> io::Result<()> {
        if key.is_none_or(|key| self.keys.insert(key.to_owned())) {
            self.charges.push(amount);
        }
        Ok(())
    }
}

#[retry(on = Transient)]
fn pay(bank: &mut Bank, amount: u32) -> io::Result<()> {
    bank.charge(amount, None)
}

#[retry(on = Transient, attempt = attempt)]
fn pay_with_key(bank: &mut Bank, amount: u32) -> io::Result<()> {
    bank.charge(amount, Some(attempt.idempotency_key()))
}

/// Gives the number of runs.
fn check(pay: fn(&mut Bank, u32) -> io::Result<()>, amounts: &[u32]) -> u32 {
    let mut runs = 0;
    check_retries_blocking(|| {
        runs += 1;
        let mut bank = Bank::default();
        amounts
            .iter()
            .try_for_each(|amount| pay(&mut bank, *amount))?;
        io::Result::Ok(bank.charges)
    });
    runs
}

fn main() {
    // In a test, this panic is the failure.
    panic::catch_unwind(|| check(pay, &[100])).expect_err("`pay` charges twice after a lost reply");

    let start = Instant::now();
    let runs = check(pay_with_key, &[100; 50]);
    println!(
        "\n`pay_with_key` is safe to retry: 50 calls, checked in {runs} runs and {:.0?}",
        start.elapsed()
    );
}
