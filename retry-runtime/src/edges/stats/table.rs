//! Prints a snapshot for people.

use std::fmt;
use std::time::{Duration, SystemTime};

use super::{FailedAttempt, FunctionStats, Snapshot};
use crate::classify::text::{escaped, is_control};

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failures = self
            .functions
            .iter()
            .flat_map(|function| function.recent_failures.iter().map(|failure| failure_row(function.name, failure)));
        let breakers = self.breakers.iter().map(|breaker| {
            [
                breaker.name.clone(),
                breaker.state.to_string(),
                breaker.open_keys.to_string(),
                breaker.openings.to_string(),
                time(Some(breaker.time_open)),
                breaker.failures_in_a_row.to_string(),
            ]
        });
        let budgets = self.budgets.iter().map(|b| [b.name.clone(), b.granted.to_string(), b.refused.to_string()]);
        let limiters = self.limiters.iter().map(|limiter| {
            [
                limiter.name.clone(),
                limiter.concurrency.map_or_else(|| "-".to_owned(), |limit| limit.to_string()),
                limiter.in_flight.to_string(),
                limiter.waiting.to_string(),
                time(Some(limiter.waited)),
                limiter.refused.to_string(),
                limiter.pauses.to_string(),
            ]
        });
        let hedges = self.functions.iter().filter_map(|function| {
            let counts = [function.hedges_won, function.hedges_lost, function.hedges_skipped];
            let [won, lost, skipped] = counts.map(|count| count.to_string());
            (counts != [0; 3]).then(|| [function.name.to_owned(), won, lost, skipped])
        });
        let mut tables = vec![
            table(FUNCTION_HEADINGS, self.functions.iter().map(function_row)),
            table(["breaker", "state", "open keys", "openings", "time open", "failures in a row"], breakers),
            table(["budget", "granted", "refused"], budgets),
            table(["limiter", "concurrency", "in flight", "waiting", "waited", "refused", "pauses"], limiters),
            table(["hedges of", "won", "lost", "skipped"], hedges),
            table(["failed attempt of", "time", "attempt", "wait", "error"], failures),
        ];
        tables.retain(|table| !table.is_empty());
        f.write_str(&if tables.is_empty() { "nothing recorded\n".to_owned() } else { tables.join("\n") })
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

fn function_row(function: &FunctionStats) -> [String; 10] {
    let percent = |share: Option<f64>| share.map_or_else(|| "-".to_owned(), |share| format!("{:.1}%", share * 100.0));
    let failures: Vec<_> = function.failures.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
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
        if failures.is_empty() { "-".to_owned() } else { failures.join(", ") },
    ]
}

fn failure_row(function: &str, failure: &FailedAttempt) -> [String; 5] {
    // humantime only prints the years from 1970 to 9999.
    let last_printable = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    let when = humantime::format_rfc3339_millis(failure.time.clamp(SystemTime::UNIX_EPOCH, last_printable));
    let one_line = failure.error.text.replace(is_control, " ");
    [function.to_owned(), when.to_string(), failure.attempt.to_string(), time(failure.wait), one_line]
}

fn time(duration: Option<Duration>) -> String {
    match duration {
        None => "-".to_owned(),
        Some(Duration::ZERO) => "0".to_owned(),
        Some(duration) => format!("{duration:.1?}"),
    }
}

/// Empty if there are no rows.
fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = std::iter::once(headings.map(str::to_owned))
        .chain(rows.map(|row| row.map(|cell| escaped(&cell).into_owned())))
        .collect();
    if rows.len() == 1 {
        return String::new();
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let mut text = String::new();
    for row in &rows {
        for (cell, width) in row.iter().zip(widths) {
            text.push_str(cell);
            text.extend(std::iter::repeat_n(' ', width + 2 - cell.chars().count()));
        }
        text.truncate(text.trim_end().len());
        text.push('\n');
    }
    text
}
