//! Prints a snapshot for people.

use std::fmt;
use std::time::{Duration, SystemTime};

use super::snapshot::{FailedAttempt, FunctionStats, Snapshot};
use crate::engine::error::text::{escaped, is_control};
use crate::engine::events::guards::{BreakerStats, LimiterStats};

impl fmt::Display for Snapshot {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut functions = Table::new(&FUNCTION_HEADINGS);
        let mut hedges = Table::new(&["hedges of", "won", "lost", "skipped"]);
        let mut failures = Table::new(&["failed attempt of", "time", "attempt", "wait", "error"]);
        for function @ FunctionStats {
            name,
            hedges_won,
            hedges_lost,
            hedges_skipped,
            ..
        } in &self.functions
        {
            functions.add_texts(&function_row(function));
            if (*hedges_won, *hedges_lost, *hedges_skipped) != (0, 0, 0) {
                hedges.add(&[name, hedges_won, hedges_lost, hedges_skipped]);
            }
            for failure in &function.recent_failures {
                failures.add_texts(&failure_row(name, failure));
            }
        }
        let mut breakers = Table::new(&[
            "breaker",
            "state",
            "open keys",
            "openings",
            "time open",
            "failures in a row",
        ]);
        for BreakerStats {
            name,
            state,
            open_keys,
            openings,
            time_open,
            failures_in_a_row,
            ..
        } in &self.breakers
        {
            breakers.add(&[
                name,
                state,
                open_keys,
                openings,
                &time(Some(*time_open)),
                failures_in_a_row,
            ]);
        }
        let mut budgets = Table::new(&["budget", "granted", "refused"]);
        for budget in &self.budgets {
            budgets.add(&[&budget.name, &budget.granted, &budget.refused]);
        }
        let mut limiters = Table::new(&[
            "limiter",
            "concurrency",
            "in flight",
            "waiting",
            "waited",
            "refused",
            "pauses",
        ]);
        for LimiterStats {
            name,
            concurrency,
            in_flight,
            waiting,
            waited,
            refused,
            pauses,
        } in &self.limiters
        {
            let concurrency = concurrency.map_or_else(|| "-".to_owned(), |limit| limit.to_string());
            limiters.add(&[
                name,
                &concurrency,
                in_flight,
                waiting,
                &time(Some(*waited)),
                refused,
                pauses,
            ]);
        }
        let mut text = String::new();
        for table in &[functions, breakers, budgets, limiters, hedges, failures] {
            table.write_to(&mut text);
        }
        f.write_str(if text.is_empty() {
            "nothing recorded\n"
        } else {
            &text
        })
    }
}

const FUNCTION_HEADINGS: [&str; 10] = [
    "function",
    "calls",
    "attempts",
    "ok",
    "retried",
    "recovered",
    "waited",
    "mean, 1 try",
    "mean, retried",
    "failures",
];

#[inline]
fn function_row(function: &FunctionStats) -> [String; 10] {
    let percent = |share: Option<f64>| {
        share.map_or_else(|| "-".to_owned(), |share| format!("{:.1}%", share * 100.0))
    };
    let failures: Vec<_> = function
        .failures
        .iter()
        .map(|(reason, count)| format!("{count} {reason}"))
        .collect();
    [
        function.name.to_owned(),
        function.calls.to_string(),
        function.attempts.to_string(),
        function.successes.to_string(),
        percent(function.retried_share),
        percent(function.recovered_share),
        time(Some(function.waited)),
        time(function.mean_latency_without_retries),
        time(function.mean_latency_with_retries),
        if failures.is_empty() {
            "-".to_owned()
        } else {
            failures.join(", ")
        },
    ]
}

#[inline]
fn failure_row(function: &str, failure: &FailedAttempt) -> [String; 5] {
    // humantime only prints the years from 1970 to 9999.
    let last_printable = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    let when = humantime::format_rfc3339_millis(
        failure.time.clamp(SystemTime::UNIX_EPOCH, last_printable),
    );
    let one_line = failure.error.text.replace(is_control, " ");
    [
        function.to_owned(),
        when.to_string(),
        failure.attempt.to_string(),
        time(failure.wait),
        one_line,
    ]
}

fn time(duration: Option<Duration>) -> String {
    match duration {
        None => "-".to_owned(),
        Some(Duration::ZERO) => "0".to_owned(),
        Some(duration) => format!("{duration:.1?}"),
    }
}

struct Table {
    widths: Vec<usize>,
    /// Row after row, from the headings on.
    cells: Vec<String>,
}

impl Table {
    fn new(headings: &[&str]) -> Self {
        let mut table = Self {
            widths: vec![0; headings.len()],
            cells: Vec::new(),
        };
        headings.iter().for_each(|heading| table.add_cell(heading));
        table
    }

    fn add(&mut self, row: &[&dyn fmt::Display]) {
        row.iter().for_each(|cell| self.add_cell(&cell.to_string()));
    }

    fn add_texts(&mut self, row: &[String]) {
        row.iter().for_each(|cell| self.add_cell(cell));
    }

    fn add_cell(&mut self, text: &str) {
        let (cell, column) = (
            escaped(text).into_owned(),
            self.cells.len() % self.widths.len(),
        );
        self.widths[column] = self.widths[column].max(cell.chars().count());
        self.cells.push(cell);
    }

    /// It writes nothing if there are no rows.
    fn write_to(&self, text: &mut String) {
        if self.cells.len() == self.widths.len() {
            return;
        }
        if !text.is_empty() {
            text.push('\n');
        }
        for row in self.cells.chunks(self.widths.len()) {
            for (column, cell) in row.iter().enumerate() {
                text.push_str(cell);
                text.push_str(&" ".repeat(self.widths[column] + 2 - cell.chars().count()));
            }
            text.truncate(text.trim_end().len());
            text.push('\n');
        }
    }
}
