//! Reads the error of a commit, to tell whether it had an effect.

use std::cell::Cell;
use std::error::Error;

use crate::engine::error::chain::{Link, links};
use crate::engine::error::{Cause, Code, Reading};
use crate::engine::scope::{Commit, Work};

const DEADLOCK: u16 = 1213;
const ROW_HAS_CHANGED: u16 = 1020;

impl Commit {
    /// It has failed with this error, which is read as [`commit!`](crate::commit) would read it: a
    /// conflict or a definite refusal leaves no effect, and any other error a doubt. For an
    /// `anyhow::Error`, pass `error.as_ref()`.
    pub fn failed(self, error: &(dyn Error + 'static)) {
        self.failed_with_chain(links(Some(error)));
    }

    pub(crate) fn failed_with_chain<'a>(self, links: impl Iterator<Item = Link<'a>>) {
        let by_classes = |link| self.classes().and_then(|read| read(link));
        let was_redirected = Cell::new(false);
        let reading = Reading::of_links(links, |link| {
            was_redirected.set(was_redirected.get() || self.destination.was_left_before(link));
            by_classes(link).or_else(|| Reading::of_link(link))
        });
        let had_no_effect = match self.stands_for {
            Work::Request => reading.had_no_effect() && !was_redirected.get(),
            Work::Transaction => has_rolled_back(&reading),
            // This error is the one that has ended it, so no statement came after.
            Work::LooseStatements => {
                matches!(reading.code, Some(Code::MySql(DEADLOCK | ROW_HAS_CHANGED)))
            }
        };
        if had_no_effect {
            self.refused()
        } else {
            self.in_doubt()
        }
    }
}

/// Whether a COMMIT that failed so has certainly stored nothing.
fn has_rolled_back(reading: &Reading) -> bool {
    match reading.code {
        _ if reading.is_conflict() => true,
        // A deferred trigger has raised an error.
        Some(Code::SqlState([b'P', b'0', ..])) => true,
        // "No transaction is active": it has ended early, and the statements after that were stored
        // one by one.
        Some(Code::Sqlite(1)) => false,
        Some(_) => reading.is_definite_refusal,
        // Linux also reports a refused connection on one that was open, so only a server's or a
        // guard's refusal counts.
        None => {
            let is_no_io_error = reading.status.is_some()
                || matches!(reading.cause, Some(Cause::Permanent | Cause::Refusal));
            reading.is_definite_refusal && is_no_io_error
        }
    }
}
