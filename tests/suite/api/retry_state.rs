//! `RetryState`.

use retry_runtime::events::{Event, Reason};
use retry_runtime::{Jitter, Policy, RetryState, Verdict, overrides};
use support::*;

const POLICY: Policy = Policy::new().base(secs(1)).jitter(Jitter::None);

fn waits(state: &mut RetryState) -> Vec<u64> {
    std::iter::from_fn(|| state.failed("down", true))
        .map(|wait| wait.as_secs())
        .collect()
}

#[test]
fn it_counts_a_call_to_its_end_without_sleeping_and_then_starts_another() {
    fn is_static<T: 'static>(value: T) -> T {
        value
    }
    let (sandbox, mut state) = (
        Sandbox::enter(),
        is_static(assert_send(RetryState::new("watch", POLICY))),
    );
    assert_eq!((waits(&mut state), state.attempts()), (vec![1, 2, 4], 4));
    assert_eq!(
        (
            state.failed(&std::fmt::Error, Verdict::RetryAfter(secs(7))),
            state.attempts()
        ),
        (Some(secs(7)), 1)
    );
    state.succeeded();
    assert!(matches!(
        sandbox.events().pop(),
        Some(Event::End {
            name: "watch",
            attempts: 2,
            ..
        })
    ));
    assert_eq!((state.attempts(), state.failed(&404, false)), (0, None));
    state.succeeded();
    assert_eq!(state.failed("down", true), Some(secs(1)));
    drop(state);
    let expected = [
        Reason::Exhausted,
        Reason::Success,
        Reason::Permanent,
        Reason::Success,
        Reason::Cancelled,
    ];
    assert_eq!(
        (reasons(&sandbox), sandbox.elapsed()),
        (expected.into(), secs(0))
    );
}

#[test]
fn it_obeys_overrides_and_a_deadline_from_each_calls_first_failure() {
    let sandbox = Sandbox::enter();
    let mut state = RetryState::new("watch", POLICY.forever().deadline(secs(10)));
    for _ in 0..2 {
        sandbox.advance(secs(99));
        assert_eq!(waits(&mut state), [1, 2, 4]);
    }
    overrides::set("watch", "max = 1, base = 5s").unwrap();
    assert_eq!(waits(&mut state), [5]);
}

#[test]
fn reset_after_counts_from_the_end_of_the_wait() {
    let (sandbox, mut state) = (
        Sandbox::enter(),
        RetryState::new("watch", POLICY.reset_after(secs(60))),
    );
    let mut fail_after = |seconds| {
        (sandbox.advance(secs(seconds)), state.failed("down", true))
            .1
            .unwrap()
            .as_secs()
    };
    assert_eq!([0, 1, 61, 64, 1].map(&mut fail_after), [1, 2, 4, 1, 2]);
}
