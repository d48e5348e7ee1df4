//! Reads the error of a commit, to tell whether it had an effect.

use std::error::Error;

use crate::error::Failure;
use crate::error::chain::{Link, links};
use crate::scope::Commit;

impl Commit {
    /// It has failed with this error, which is read as [`commit!`](crate::commit) would read it: a conflict or a
    /// definite refusal leaves no effect, and any other error a doubt. For an `anyhow::Error`, pass `error.as_ref()`.
    pub fn failed(self, error: &(dyn Error + 'static)) {
        self.failed_with_chain(links(Some(error)));
    }

    pub(crate) fn failed_with_chain<'a>(self, links: impl Iterator<Item = Link<'a>>) {
        let by_classes = |link| self.classes().and_then(|read| read(link));
        let failure = Failure::of_links(links, |link| by_classes(link).or_else(|| Failure::of_link(link)));
        if failure.had_no_effect() { self.refused() } else { self.in_doubt() }
    }
}
