//! Time for one call, by divan.

use std::hint::black_box;

use divan::Bencher;
use retry_benches::failing::{PERMANENT, RETRIED};
use retry_benches::guarded::{GUARDED, GUARDED_ASYNC};
use retry_benches::middleware::{REQWEST, TOWER};
use retry_benches::permits::{self, PERMITS};
use retry_benches::{ASYNC, SYNC, Subject, others};

fn main() {
    // Long samples, so that two threads really overlap.
    divan::Divan::default()
        .sample_size(50_000)
        .sample_count(10)
        .config_with_args()
        .run_benches();
}

fn names(subjects: &[Subject]) -> Vec<&'static str> {
    subjects.iter().map(|(name, _)| *name).collect()
}

fn measure(bencher: Bencher<'_, '_>, subjects: &[Subject], name: &str) {
    thread_local!(static INPUT: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
    let (_, subject) = subjects.iter().find(|(known, _)| *known == name).unwrap();
    bencher.bench(|| drop(black_box(subject(INPUT.replace(INPUT.get() + 1)))));
}

// divan runs these in order of name, and the statistics cannot be switched off again.

#[divan::bench(args = names(&SYNC))]
fn a_sync(bencher: Bencher<'_, '_>, name: &str) {
    measure(bencher, &SYNC, name);
}

#[divan::bench(args = names(&ASYNC))]
fn b_async(bencher: Bencher<'_, '_>, name: &str) {
    measure(bencher, &ASYNC, name);
}

#[divan::bench(args = names(&GUARDED), threads = [1, 2])]
fn c_breaker_and_budget(bencher: Bencher<'_, '_>, name: &str) {
    measure(bencher, &GUARDED, name);
}

#[divan::bench(args = names(&GUARDED_ASYNC), threads = [1, 2])]
fn c_breaker_and_budget_async(bencher: Bencher<'_, '_>, name: &str) {
    measure(bencher, &GUARDED_ASYNC, name);
}

#[divan::bench(args = names(&PERMANENT), threads = [1, 2])]
fn c_permanent_error(bencher: Bencher<'_, '_>, name: &str) {
    measure(bencher, &PERMANENT, name);
}

#[divan::bench(args = names(&RETRIED), threads = [1, 2])]
fn c_two_attempts_that_fail(bencher: Bencher<'_, '_>, name: &str) {
    measure(bencher, &RETRIED, name);
}

#[divan::bench(args = names(&PERMITS), threads = [1, 2])]
fn c_permit(bencher: Bencher<'_, '_>, name: &str) {
    permits::set_up();
    measure(bencher, &PERMITS, name);
}

#[divan::bench(args = names(&TOWER))]
fn c_tower_layer(bencher: Bencher<'_, '_>, name: &str) {
    measure(bencher, &TOWER, name);
}

#[divan::bench(args = names(&REQWEST))]
fn c_reqwest_middleware(bencher: Bencher<'_, '_>, name: &str) {
    measure(bencher, &REQWEST, name);
}

#[divan::bench(args = names(&others()), threads = [1, 2])]
fn d_other_paths(bencher: Bencher<'_, '_>, name: &str) {
    measure(bencher, &others(), name);
}

#[divan::bench(threads = [1, 2])]
fn e_statistics_on(bencher: Bencher<'_, '_>) {
    retry_runtime::stats::enable();
    measure(bencher, &SYNC, "retry-runtime");
}
