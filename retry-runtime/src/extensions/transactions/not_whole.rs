//! What it means that the check before a transaction's commit has failed.

use std::error::Error;

use crate::engine::attempt::Attempt;
use crate::engine::error::chain::links;
use crate::engine::error::text::text_of;
use crate::engine::error::{Code, Reading};
use crate::engine::events::{EventRef, Warning};
use crate::engine::scope::{Commit, Work};

/// MySQL's "savepoint does not exist".
const NO_SAVEPOINT: u16 = 1305;
/// PostgreSQL's "current transaction is aborted".
const HAS_FAILED: &str = "25P02";

impl Attempt<'_> {
    /// Stands for the statements that follow a swallowed error, which are stored at once if that
    /// has ended the transaction.
    pub(crate) fn loose_statements(&self) -> Option<Commit> {
        let mut commit = (!self.state.is_idempotent).then(Commit::of_step)?;
        commit.stands_for = Work::LooseStatements;
        Some(commit)
    }

    /// Any other error, such as a lost connection, leaves nothing behind, since COMMIT was not
    /// sent.
    #[cold]
    pub(crate) fn transaction_is_not_whole(&self, error: &(dyn Error + 'static)) {
        let site = self.site;
        if matches!(
            Reading::of_links(links(Some(error)), |link| self.classes?(link)).code,
            Some(Code::MySql(NO_SAVEPOINT) | Code::Sqlite(_))
        ) {
            // The statements after its end were stored one by one.
            self.committing().in_doubt();
            EventRef::Warning(Warning::TransactionEndedEarly { site }).publish();
        // By the text, since tokio-postgres needs no class. This only chooses a line for the log.
        } else if text_of(format_args!("{error:?}")).contains(HAS_FAILED) {
            EventRef::Warning(Warning::SwallowedError { site }).publish();
        }
    }
}
