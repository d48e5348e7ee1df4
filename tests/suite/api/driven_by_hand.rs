//! The module `call`.

use std::io;

use retry_runtime::call::{Call, Judgement, Names, Options, Ready};
use retry_runtime::{Attempt, Breaker};
use support::*;

fn drive<T>(
    options: &mut Options,
    mut body: impl FnMut(Attempt<'_>) -> io::Result<T>,
) -> io::Result<T> {
    let mut call = Call::named("by_hand", options);
    loop {
        match call.ready() {
            Ready::Go => {}
            Ready::Wait => {
                call.wait().block();
                continue;
            }
            Ready::Refused(refusal) => return Err(io::Error::other(refusal.into_error())),
        }
        let attempt = call.attempt();
        let result = call.run_blocking(|| body(attempt)).unwrap();
        if call
            .settle(
                &result,
                if result.is_ok() {
                    Judgement::SUCCESS
                } else {
                    Judgement::error()
                },
            )
            .is_break()
        {
            return result;
        }
    }
}

#[test]
fn options_that_serve_again_keep_nothing_of_the_last_call() {
    let (_sandbox, mut options, flaky) = (Sandbox::enter(), Options::new(), Flaky::dead());
    let mut key = || {
        drive(&mut options, |attempt| {
            Ok((attempt.make_last(), attempt.idempotency_key().to_owned()))
        })
        .unwrap()
    };
    assert_ne!(key(), key());
    drive(&mut options, |_| flaky.call()).unwrap_err();
    assert_eq!(flaky.runs(), 4);
}

#[test]
fn a_commit_counts_whenever_the_driver_first_asks_for_its_attempt() {
    let (_sandbox, mut options, flaky) = (Sandbox::enter(), Options::new(), Flaky::dead());
    let mut call = Call::named("by_hand", &mut options);
    assert!(matches!(call.ready(), Ready::Go));
    let result = call.run_blocking(|| flaky.call()).unwrap();
    call.attempt().committing().in_doubt();
    assert!(call.settle(&result, Judgement::error()).is_break());
}

#[test]
fn a_commit_reaches_the_caller_though_its_call_takes_no_further_step() {
    #[retry_runtime::retry]
    fn outer(flaky: &Flaky) -> io::Result<u32> {
        let mut options = Options::new();
        let mut call = Call::named("by_hand", &mut options);
        assert!(matches!(call.ready(), Ready::Go));
        call.attempt().committing().done();
        drop(call);
        flaky.call()
    }
    let (_sandbox, flaky) = (Sandbox::enter(), Flaky::dead());
    outer(&flaky).unwrap_err();
    assert_eq!(flaky.runs(), 1);
}

#[test]
fn naming_one_guard_leaves_the_others() {
    let (_sandbox, mut options) = (Sandbox::enter(), Options::new());
    Breaker::named("api").force_open();
    options.named_guards(Some("api"), None, None);
    options.named_guards(None, Some("api"), None);
    drive(&mut options, |_| Ok(())).unwrap_err();
}

#[test]
#[cfg(debug_assertions)]
fn a_step_out_of_order_panics() {
    let mistakes: [fn(&mut Call<'_>); 3] = [
        |call| drop(call.run_blocking(|| ())),
        |call| drop((call.ready(), call.ready())),
        |call| {
            drop((
                call.ready(),
                call.settle(&Some(()), Judgement::SUCCESS),
                call.ready(),
            ))
        },
    ];
    for mistake in mistakes {
        assert!(
            std::panic::catch_unwind(|| mistake(&mut Call::named("by_hand", &mut Options::new())))
                .is_err()
        );
    }
}

#[test]
fn options_that_serve_again_keep_no_place_in_a_queue() {
    let _sandbox = Sandbox::enter();
    api_limiter(retry_runtime::LimiterConfig::new().concurrency(1));
    let names = Names::new("by_hand").limiter("api");
    let [mut of_holder, mut of_other, mut reused] = [(); 3].map(|()| Options::new());
    let mut holder = Call::of(&names, &mut of_holder);
    assert!(matches!(holder.ready(), Ready::Go));
    assert!(matches!(Call::of(&names, &mut reused).ready(), Ready::Wait));

    let mut earlier = Call::of(&names, &mut of_other);
    assert!(matches!(earlier.ready(), Ready::Wait));
    let mut later = Call::of(&names, &mut reused);
    assert!(matches!(later.ready(), Ready::Wait));
    drop(holder);
    assert!(matches!(later.ready(), Ready::Wait));
    earlier.wait().block();
    assert!(matches!(earlier.ready(), Ready::Go));
}
