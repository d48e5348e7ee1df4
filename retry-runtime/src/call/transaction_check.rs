//! What it means that the check before a transaction's commit has failed.

use std::error::Error;

use super::attempt::Attempt;
use crate::error::chain::links;
use crate::error::text::text_of;
use crate::error::{Code, Failure};
use crate::observe::{News, Warning};
use crate::scope::{Commit, Work};

/// MySQL's "savepoint does not exist".
const NO_SAVEPOINT: u16 = 1305;
/// PostgreSQL's "current transaction is aborted".
const HAS_FAILED: &str = "25P02";

impl Attempt<'_> {
    /// Stands for the statements that follow a swallowed error, which are stored at once if that has ended the transaction.
    pub(crate) fn loose_statements(&self) -> Option<Commit> {
        let mut commit = (!self.notes.is_idempotent).then(Commit::of_step)?;
        commit.stands_for = Work::LooseStatements;
        Some(commit)
    }

    /// Any other error, such as a lost connection, leaves nothing behind, since COMMIT was not sent.
    #[cold]
    pub(crate) fn transaction_is_not_whole(&self, error: &(dyn Error + 'static)) {
        let function = &self.site.function;
        if matches!(Failure::of_links(links(Some(error)), self.classes).code, Some(Code::MySql(NO_SAVEPOINT) | Code::Sqlite(_))) {
            // The statements after its end were stored one by one.
            self.committing().in_doubt();
            News::Warning(Warning::TransactionEndedEarly { function }).publish();
        // By the text, since tokio-postgres needs no class. This only chooses a line for the log.
        } else if text_of(format_args!("{error:?}")).contains(HAS_FAILED) {
            News::Warning(Warning::SwallowedError { function }).publish();
        }
    }
}
