//! What a check reports, in words.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::{self, Debug, Display};

use crate::extensions::testing::chaos::symptom::{Point, Symptom};
use crate::extensions::testing::chaos::trial::{MOST_STRUCK, Plan, Sighting};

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

pub(super) enum Finding {
    Unsafe {
        plan: Box<Plan>,
        sighting: Box<Sighting>,
        expected: String,
        found: Ending<String>,
        was_rightly_stopped: bool,
    },
    FailsWithoutFault(Ending<String>),
    Varies(Ending<String>, Ending<String>),
    NoCall,
    TakesNoFault(&'static str),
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
        let remedies = match self {
            Self::Unsafe {
                plan,
                sighting,
                expected,
                found,
                was_rightly_stopped,
            } => {
                let [expected, shown] =
                    around_difference([format!("Ok({expected})"), found.to_string()]);
                writeln!(f, "error: `{}` is not safe to retry", plan.function)?;
                writeln!(
                    f,
                    "  --> call {}, attempt {}",
                    sighting.call, sighting.target.attempt
                )?;
                writeln!(
                    f,
                    "   |    fault: {}, {}",
                    fault(plan.point),
                    symptom(&plan.symptom)
                )?;
                if plan.lasts {
                    writeln!(
                        f,
                        "   |           the same befell the function's later attempts, up to \
                         {MOST_STRUCK} in all"
                    )?;
                }
                write!(f, "   | expected: {expected}\n   |    found: {shown}")?;
                remedies(plan, found, *was_rightly_stopped)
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
                &[
                    "for calls in a task or a thread, use `RetryContext::current().scope(…)` or \
                     `.run(…)`",
                ]
            }
            Self::TakesNoFault(function) => {
                write!(
                    f,
                    "error: `{function}` cannot be given a fault: its error has no \
                     `From<std::io::Error>`"
                )?;
                &[
                    "add `chaos_error = |fault| …` to its attribute, with an error that it retries",
                    "or return an error that has that `From`, such as `anyhow::Error`",
                ]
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
                    "   | {its_runs} are for `{function}`: four for each attempt, and two each \
                     time it is suspended"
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
    match point {
        Point::BeforeBody => "it was refused before its body ran".to_owned(),
        Point::AfterBody => "its body ran, and then it lost the reply".to_owned(),
        Point::Commit => {
            "its body ran, and then it met a conflict in place of the commit".to_owned()
        }
        Point::InCommit => "its body ran, and then its commit was lost on the way".to_owned(),
        Point::Suspension(1) => "it was cut off where its body first had to wait".to_owned(),
        Point::Suspension(count) => format!("it was cut off at wait number {count} of its body"),
    }
}

fn symptom(symptom: &Symptom) -> String {
    match symptom {
        Symptom::Io(kind) => format!("with the error \"{kind}\""),
        Symptom::Http(error) => format!("with {error}"),
    }
}

fn remedies(
    plan: &Plan,
    found: &Ending<String>,
    was_rightly_stopped: bool,
) -> &'static [&'static str] {
    const KEY: &str = "send a key that all attempts share, such as `attempt.idempotency_key()`, \
                       and have the server apply it once";
    const AT_MOST_ONCE: &str =
        "or have it take effect at most once, with `transaction(…)` or `commit!(…)`";
    const RESET: &str = "if the body uses up a field, a reader or a counter, change that last, or \
                         name it in `restore(…)`";
    match (plan.point, found) {
        (_, Ending::Hung) => {
            &["a failed attempt may have kept a lock, a permit or a flag; free that in a `Drop`"]
        }
        _ if was_rightly_stopped => &[
            "nothing was repeated: the call ended in doubt, or after a commit; pass its error on \
             with `?`, in the scenario too",
            "an `on_doubt` may only give `Ok` once it has seen that the work is done",
        ],
        (_, Ending::Panicked(_)) if plan.lasts => {
            &["a call may give up; pass its error on with `?`, in the scenario too"]
        }
        (Point::Commit, _) => &[
            "a rollback undoes only what the transaction did; move mail and other effects after \
             the call",
            "nor does it undo a sequence, so leave generated ids out of what the scenario returns",
        ],
        (Point::BeforeBody, _) => &[
            "pass the error on with `?`, or make the other answer in a `fallback`",
            "if `on_retry` or a caller changes something between the attempts, make that safe to \
             repeat",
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
        (Point::Suspension(_), _) => &[RESET, KEY, AT_MOST_ONCE],
        (Point::InCommit | Point::AfterBody, _) => &[KEY, AT_MOST_ONCE, RESET],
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
