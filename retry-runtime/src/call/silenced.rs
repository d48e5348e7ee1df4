//! Hands the judgement of a call that was told to run once to the call that retries in its place.

use std::sync::Arc;

use super::lesson::Evidence;
use crate::scope::{self, InnerCalls};
use crate::error::chain::links;
use crate::error::filter::Match;
use crate::error::report::Report;
use crate::observe::{Subject, shortened};
use crate::policy::Verdict;

/// The error is known again by its text. So an unrelated error of the outer call does not get its retry.
struct Silenced {
    text: String,
    judged: Match,
}

pub(super) fn tell(subject: &Subject<'_>, evidence: &Evidence<'_>) {
    let Some(text) = subject.error_text().filter(|text| !text.is_empty()) else { return };
    let is_plain_conflict = evidence.is_conflict && evidence.verdict.hint().is_none();
    let verdict = if is_plain_conflict { Verdict::Conflict } else { evidence.verdict };
    let judged = Match { verdict: Some(verdict), failure: Some(evidence.failure), ..Match::default() };
    let silenced = Arc::new(Silenced { text: text.to_owned(), judged });
    scope::report(|caller| caller.inner_calls.note_silenced(silenced));
}

pub(super) fn find(heard: &InnerCalls, error: &Report<'_>) -> Option<Match> {
    heard.silenced::<Silenced>().next()?;
    let texts = Vec::from_iter([shortened(error)].into_iter().chain(links(error.chain).map(shortened)));
    let found = heard.silenced().find(|silenced: &&Silenced| texts.iter().any(|text| text.contains(&silenced.text)));
    found.map(|silenced| silenced.judged)
}
