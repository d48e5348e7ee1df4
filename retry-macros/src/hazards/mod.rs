//! Refuses the steps that are so often unsafe to repeat that their author has to say what they are.
//!
//! This only ever leads to a compile error. Nothing that is found here, or not found, adds a retry.

mod appends;
mod finder;
mod keys;
mod requests;
mod spawns;

use finder::{Finder, Hazard};
use syn::visit::Visit;
use syn::{Block, Error, Result};

use crate::build::Build;
use crate::operation::Operation;
use crate::options::Options;
use crate::tokens::{anywhere, word_of};

pub(crate) fn check(options: &Options, operation: &Operation, build: Build) -> Result<()> {
    // Few bodies have any of the words, and looking is cheaper than parsing.
    let has_word = anywhere(operation.body.stream(), &|rest| {
        word_of(&rest[0]).is_some_and(|word| may_be_hazard(&word))
    });
    if options.is_worker == Some(true) || !has_word {
        return Ok(());
    }
    let Ok(body) = syn::parse2::<Block>(quote::ToTokens::to_token_stream(&operation.body)) else {
        return Ok(());
    };
    let answers = Answers::of(options, operation, build);
    let mut finder = Finder::default();
    finder.visit_block(&body);

    let mut errors = finder
        .finish(answers.has_key)
        .into_iter()
        .filter_map(|(hazard, span)| Some(Error::new(span, answers.ask(hazard)?)));
    let Some(mut all) = errors.next() else {
        return Ok(());
    };
    all.extend(errors);
    Err(all)
}

const KEY_IN_LOOP: &str = "every turn of this loop would send the same key, and the server would \
                           drop all but the first; give each its own, as in \
                           `format!(\"{}-{index}\", attempt.idempotency_key())`";

fn may_be_hazard(word: &str) -> bool {
    matches!(
        word,
        "post" | "patch" | "POST" | "PATCH" | "commit" | "append" | "idempotency_key"
    ) || spawns::is_spawn(word)
}

/// What the attribute says of the whole function.
struct Answers {
    has_key: bool,
    has_transaction: bool,
    is_idempotent: bool,
    is_async: bool,
    has_std: bool,
}

impl Answers {
    fn of(options: &Options, operation: &Operation, build: Build) -> Self {
        Self {
            has_key: operation.draws_key(options),
            has_transaction: options.has("transaction"),
            is_idempotent: options.may_be_idempotent(),
            is_async: operation.is_async,
            has_std: build != Build::WithoutStd,
        }
    }

    /// `None` if the attribute has answered it.
    fn ask(&self, hazard: Hazard) -> Option<String> {
        // It would also let the transaction or the key be repeated.
        let takes_idempotent = !self.has_key && !self.has_transaction;
        let (question, answers): (_, &[_]) = match hazard {
            _ if self.is_idempotent && takes_idempotent => return None,
            Hazard::Commit if self.has_key => return None,
            Hazard::KeyInLoop => return self.has_key.then(|| KEY_IN_LOOP.to_owned()),
            Hazard::Commit if self.has_transaction => return None,
            Hazard::Request => (
                "a retry would send this request again, though it may have taken effect",
                &[
                    "to send it at most once: `commit!(request.send().await)?`",
                    "if the server takes a key, which every attempt has to share: `attempt = \
                     attempt`, and `.header(\"Idempotency-Key\", attempt.idempotency_key())`",
                ],
            ),
            Hazard::Commit => (
                "a retry could run this commit again, though it may have gone through",
                &[
                    "to have it begun and committed for you: `#[retry(transaction(tx = \
                     pool.begin().await?))]`",
                    "to commit by hand: `commit!(tx.commit().await)?`, or `attempt.committing()` \
                     before it",
                    "if a unique column holds a key: `attempt = attempt`, and store \
                     `attempt.idempotency_key()`",
                ],
            ),
            Hazard::Append => (
                "a retry would append this again, though some or all of it may have been written",
                &["to append it at most once: `commit!(file.write_all(line).await)?`"],
            ),
            Hazard::Spawn => (
                "a retry cannot see what this task commits, and could repeat it",
                &[
                    "to make it a part of the attempt: \
                     `spawn(RetryContext::current().scope(future))`, or for a closure, `let \
                     context = RetryContext::current();` outside the task and `spawn(move || \
                     context.run(work))`",
                    "if its work is safe to repeat: the same with `RetryContext::detached()`",
                ],
            ),
        };
        let for_whole = match takes_idempotent {
            true => Some("if the whole function is safe to repeat: `#[retry(idempotent = true)]`"),
            false if self.is_idempotent => {
                Some("`idempotent` does not cover it in a function with a `transaction` or a key")
            }
            false => None,
        };
        let answers = answers
            .iter()
            .copied()
            .filter(|_| self.has_std)
            .chain(for_whole);
        let message = answers.fold(question.to_owned(), |message, answer| {
            format!("{message}\n- {answer}")
        });
        Some(match self.is_async {
            true => message,
            false => message.replace(".await", ""),
        })
    }
}
