//! What a check reports, in words.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::{self, Debug, Display};
use std::panic::Location;

use crate::extensions::testing::chaos::symptom::{Point, Stage, Symptom, Target};
use crate::extensions::testing::chaos::trial::{MOST_STRUCK, Plan};

pub(super) const MOST_RUNS: usize = 10_000;

/// Of a long value, this many characters are shown.
const MOST_SHOWN: usize = 400;

/// How a run of the scenario ended.
pub(super) enum Ending<T> {
    Ok(T),
    Failed(String),
    Panicked(String),
    Hung,
}

impl<T> Ending<T> {
    pub(super) fn failed(error: &dyn Debug) -> Self {
        // anyhow adds a backtrace on some machines.
        Self::Failed(
            format!("{error:?}")
                .split("\n\nStack backtrace")
                .take(1)
                .collect(),
        )
    }

    pub(super) fn panicked(panic: &(dyn Any + Send)) -> Self {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref().copied());
        Self::Panicked(text.unwrap_or_default().to_owned())
    }

    pub(super) fn in_words(self) -> Ending<String>
    where
        T: Debug,
    {
        match self {
            Self::Ok(value) => Ending::Ok(format!("{value:?}")),
            Self::Failed(error) => Ending::Failed(error),
            Self::Panicked(message) => Ending::Panicked(message),
            Self::Hung => Ending::Hung,
        }
    }
}

impl Display for Ending<String> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok(value) => write!(f, "Ok({value})"),
            Self::Failed(error) => write!(f, "Err({error})"),
            Self::Panicked(message) => write!(f, "a panic: {message}"),
            Self::Hung => write!(f, "the scenario hangs"),
        }
    }
}

/// A fault, and what came of it.
pub(super) struct Culprit {
    pub(super) plan: Plan,
    pub(super) target: Target,
    /// Among the calls of that function, from 1.
    pub(super) call: u32,
    pub(super) location: Option<&'static Location<'static>>,
    pub(super) expected: String,
    pub(super) found: Ending<String>,
    pub(super) was_rightly_stopped: bool,
}

impl Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { plan, target, .. } = self;
        writeln!(f, "error: `{}` is not safe to retry", plan.function)?;
        write!(f, "  --> call {}, attempt {}", self.call, target.attempt)?;
        if let Some(location) = self.location {
            write!(f, ", at {location}")?;
        }
        write!(f, "\n   |    fault: {}, ", fault(plan.point))?;
        match &plan.symptom {
            _ if target.exposure.has_hook => writeln!(f, "with the error of `chaos_error`")?,
            Symptom::Io(kind) => writeln!(f, "with the error \"{kind}\"")?,
            Symptom::Http(error) => writeln!(f, "with {error}")?,
        }
        if plan.lasts {
            writeln!(
                f,
                "   |           the same befell the function's later attempts, up to \
                 {MOST_STRUCK} in all"
            )?;
        }
        let [expected, found] =
            around_difference([format!("Ok({})", self.expected), self.found.to_string()]);
        write!(f, "   | expected: {expected}\n   |    found: {found}")
    }
}

pub(super) enum Finding {
    Unsafe(Box<Culprit>),
    FailsWithoutFault(Ending<String>),
    Varies(Ending<String>, Ending<String>),
    NoCall,
    TakesNoFault(&'static str),
    RetriesNoFault(&'static str),
    /// With the function that needs the most runs, and how many.
    TooLong {
        runs: usize,
        most: (&'static str, usize),
    },
}

impl Finding {
    pub(super) fn too_long(runs_of_attempts: impl Iterator<Item = (&'static str, usize)>) -> Self {
        let mut by_function = BTreeMap::new();
        runs_of_attempts
            .for_each(|(function, runs)| *by_function.entry(function).or_default() += runs);
        let runs = by_function.values().sum();
        Self::TooLong {
            runs,
            most: by_function
                .into_iter()
                .max_by_key(|(_, runs)| *runs)
                .unwrap_or_default(),
        }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ADD_HOOK: &str =
            "add `chaos_error = |fault| …` to its attribute, with an error that it retries";
        const LEAVE_OUT: &str = "or, to check the rest without it, begin the scenario with \
                                 `retry_runtime::testing::leave_out(\"its name\")`";
        let remedies = match self {
            Self::Unsafe(culprit) => {
                write!(f, "{culprit}")?;
                remedies(culprit)
            }
            Self::FailsWithoutFault(ending) => {
                write!(
                    f,
                    "error: the scenario fails without any fault\n   | found: {ending}"
                )?;
                &["return `Ok` with what must come out the same, such as the rows of a table"]
            }
            Self::Varies(one, other) => {
                let [one, other] = around_difference([one, other].map(ToString::to_string));
                write!(
                    f,
                    "error: two runs without any fault differ\n   |  first: {one}\n   | second: \
                     {other}"
                )?;
                &[
                    "make a fresh world at the start of the scenario, or empty the one that it \
                     uses",
                    "leave times, random keys and generated ids out of what it returns",
                ]
            }
            Self::NoCall => {
                write!(
                    f,
                    "error: the scenario made no retried call, so nothing was checked"
                )?;
                &["for calls on a thread or a runtime of their own, use \
                     `RetryContext::current().run(…)` or `.scope(…)`"]
            }
            Self::TakesNoFault(function) => {
                write!(
                    f,
                    "error: `{function}` cannot be given a fault: its error has no \
                     `From<std::io::Error>`"
                )?;
                &[
                    ADD_HOOK,
                    "or return an error that has that `From`, such as `anyhow::Error`",
                    LEAVE_OUT,
                ]
            }
            Self::RetriesNoFault(function) => {
                write!(
                    f,
                    "error: `{function}` retried none of the errors that it was given, so it was \
                     not checked"
                )?;
                &[ADD_HOOK, LEAVE_OUT]
            }
            Self::TooLong {
                runs,
                most: (function, its_runs),
            } => {
                writeln!(
                    f,
                    "error: this check needs {runs} runs, and the most is {MOST_RUNS}"
                )?;
                write!(
                    f,
                    "   | {its_runs} are for `{function}`: two for each attempt and each of its \
                     waits, and four for each step"
                )?;
                &[
                    "use a few small items in place of many, and give each operation a check of \
                     its own",
                ]
            }
        };
        remedies
            .iter()
            .try_for_each(|remedy| write!(f, "\n   = help: {remedy}"))
    }
}

fn fault(point: Point) -> String {
    let words = match point.stage {
        Stage::BeforeBody => "it was refused before its body ran",
        Stage::BeforeStep => "the step there failed without any effect",
        Stage::AfterStep => "the step there ran, and then the attempt failed",
        Stage::AfterBody => "its body ran, and then it lost the reply",
        Stage::BeforeCommit => "its body ran, and then it met a conflict in place of the commit",
        Stage::InCommit => "its commit was lost on the way",
        Stage::AfterCommit => "its commit went through, and then it lost the reply",
        Stage::Suspension if point.count == 1 => "it was cut off where its body first had to wait",
        Stage::Suspension => {
            return format!("it was cut off at wait number {} of its body", point.count);
        }
    };
    words.to_owned()
}

fn remedies(culprit: &Culprit) -> &'static [&'static str] {
    const KEY: &str = "if a server did something twice, send it a key that all attempts share, \
                       such as `attempt.idempotency_key()`";
    const AT_MOST_ONCE: &str =
        "or have it take effect at most once, with `transaction(…)` or `commit!(…)`";
    const RESET: &str = "if the body changes a field, an argument or a counter, do that after the \
                         last step that can fail, or name it in `restore(…)` and not in `keep(…)`";
    let Culprit { plan, found, .. } = culprit;
    match (plan.point.stage, found) {
        (_, Ending::Hung) => {
            &["a failed attempt may have kept a lock, a permit or a flag; free that in a `Drop`"]
        }
        _ if culprit.was_rightly_stopped => &[
            "nothing was repeated: the call ended in doubt, or after a commit; pass its error on \
             with `?`, in the scenario too",
            "an `on_doubt` may only give `Ok` once it has seen that the work is done",
        ],
        (_, Ending::Panicked(_)) if plan.lasts => {
            &["a call may give up; pass its error on with `?`, in the scenario too"]
        }
        (Stage::BeforeCommit, _) => &[
            "a rollback undoes only what the transaction did; move mail and other effects after \
             the call, and name what it changes in memory in `restore(…)`",
            "nor does it undo a sequence, so leave generated ids out of what the scenario returns",
        ],
        (Stage::BeforeBody, _) => &[
            "pass the error on with `?`, or make the other answer in a `fallback`",
            "if `on_retry` or a caller changes something between the attempts, make that safe to \
             repeat",
        ],
        (Stage::BeforeStep, _) => &[
            "the retry did not find what this attempt had already taken or counted; do that once \
             the step has succeeded, or name it in `restore(…)` and not in `keep(…)`",
        ],
        (_, _) if plan.lasts => &[
            "a call that fails may still have taken effect; mark that step with `commit!(…)`, and \
             look it up in `on_doubt`",
            KEY,
        ],
        (_, Ending::Failed(_)) => &[
            "if the retry met its own first try, as \"already exists\" or \"not found\", take \
             that answer for a success",
            KEY,
            AT_MOST_ONCE,
        ],
        (Stage::Suspension, _) => &[RESET, KEY, AT_MOST_ONCE],
        _ => &[KEY, AT_MOST_ONCE, RESET],
    }
}

/// Both texts or, where they are long, their parts around the first difference.
fn around_difference(texts: [String; 2]) -> [String; 2] {
    let common = texts[0]
        .chars()
        .zip(texts[1].chars())
        .take_while(|(one, other)| one == other)
        .count();
    let skipped = if common > MOST_SHOWN / 2 {
        common - MOST_SHOWN / 10
    } else {
        0
    };
    texts.map(|text| {
        let mut rest = text.chars().skip(skipped);
        let shown = String::from_iter(rest.by_ref().take(MOST_SHOWN));
        format!(
            "{}{shown}{}",
            if skipped > 0 { "…" } else { "" },
            if rest.next().is_some() { "…" } else { "" }
        )
    })
}
