//! Every interleaving of a few threads through the real hand-off.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Wake, Waker};

use loom::thread::spawn;

use super::config::LimiterConfig;
use super::handle::Limiter;
use super::keyed::KeyedLimiter;
use super::permit::Permit;
use crate::engine::scope::{Inheritance, inherited};
use crate::engine::site::Site;
use crate::engine::time::clock::{self, Moment};

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

struct Caller {
    permit: Permit<'static>,
    woken: Arc<Woken>,
}

impl Caller {
    /// Its call is leaked, so that its permit can move to other threads.
    fn arrive(limiter: &Limiter) -> Self {
        let call = KeyedLimiter::new(
            Cow::Owned(limiter.clone()),
            None,
            1,
            &Site::new("model", None),
        );
        let mut caller = Self {
            permit: Permit::new(Box::leak(Box::new(call))),
            woken: Arc::default(),
        };
        caller.permit.ask(clock::now()).unwrap();
        caller.poll();
        caller
    }

    fn poll(&mut self) {
        self.permit
            .poll(&Waker::from(self.woken.clone()), None, Moment::LONG_AGO)
            .unwrap();
    }

    /// Polls only if it was woken, as an executor does.
    fn runs(&mut self) -> bool {
        if self.woken.0.swap(false, SeqCst) {
            self.poll();
        }
        !self.permit.is_waiting()
    }
}

fn one_at_a_time() -> Limiter {
    Limiter::new("model", LimiterConfig::new().concurrency(1))
}

#[test]
fn a_permit_that_is_granted_as_its_waiter_leaves_passes_on() {
    loom::model(|| {
        let limiter = one_at_a_time();
        let [holder, leaver, mut next] = [(); 3].map(|()| Caller::arrive(&limiter));
        [holder, leaver]
            .map(|caller| spawn(move || drop(caller)))
            .into_iter()
            .for_each(|racer| racer.join().unwrap());
        assert!(next.runs());
        drop(next);
        assert_eq!((limiter.in_flight(), limiter.waiting()), (0, 0));
    });
}

#[test]
fn an_arrival_that_races_a_release_is_not_left_asleep() {
    loom::model(|| {
        let limiter = one_at_a_time();
        let holder = Caller::arrive(&limiter);
        let releaser = spawn(move || drop(holder));
        let mut arrival = Caller::arrive(&limiter);
        releaser.join().unwrap();
        assert!(arrival.runs());
        assert_eq!((limiter.in_flight(), limiter.waiting()), (1, 0));
    });
}

#[test]
fn an_arrival_that_races_a_release_does_not_overtake() {
    loom::model(|| {
        let limiter = one_at_a_time();
        let [holder, mut waiter] = [(); 2].map(|()| Caller::arrive(&limiter));
        let releaser = spawn(move || drop(holder));
        let mut arrival = Caller::arrive(&limiter);
        releaser.join().unwrap();
        assert_eq!((waiter.runs(), arrival.runs()), (true, false));
    });
}

#[test]
fn a_lender_and_its_borrower_end_in_any_order_and_free_one_permit() {
    loom::model(|| {
        let limiter = one_at_a_time();
        let lender = Caller::arrive(&limiter);
        let mut inherited = inherited();
        inherited.lend(lender.permit.lent());
        let mut borrower = (
            Inheritance::new(|here| *here = inherited),
            Caller::arrive(&limiter),
        )
            .1;
        let mut waiters = [(); 2].map(|()| Caller::arrive(&limiter));
        assert!(borrower.runs());
        [lender, borrower]
            .map(|caller| spawn(move || drop(caller)))
            .into_iter()
            .for_each(|racer| racer.join().unwrap());
        assert_eq!(waiters.each_mut().map(Caller::runs), [true, false]);
    });
}

#[test]
fn a_raised_limit_that_races_a_release_admits_no_more_than_it_allows() {
    loom::model(|| {
        let limiter = one_at_a_time();
        let [holder, waiters @ ..] = [(); 4].map(|()| Caller::arrive(&limiter));
        let releaser = spawn(move || drop(holder));
        limiter.configure(LimiterConfig::new().concurrency(2));
        releaser.join().unwrap();
        assert_eq!(
            { waiters }.each_mut().map(Caller::runs),
            [true, true, false]
        );
    });
}

/// It admits one attempt without its lock, and two more under it.
fn calm() -> Limiter {
    let limiter = Limiter::new("model", LimiterConfig::new().concurrency(3));
    Caller::arrive(&limiter).permit.succeed();
    assert!(limiter.0.calm.is_open());
    limiter
}

#[test]
fn arrivals_that_race_on_a_calm_limiter_are_all_counted_and_stay_within_its_limit() {
    loom::model(|| {
        let limiter = calm();
        let for_racer = limiter.clone();
        let racer = spawn(move || [(); 2].map(|()| Caller::arrive(&for_racer)));
        let own = [(); 2].map(|()| Caller::arrive(&limiter));
        let mut all = Vec::from_iter(own.into_iter().chain(racer.join().unwrap()));
        assert_eq!(
            all.iter_mut()
                .map(Caller::runs)
                .filter(|runs| *runs)
                .count(),
            3
        );
        assert_eq!((limiter.in_flight(), limiter.waiting()), (3, 1));
    });
}

#[test]
fn a_release_without_the_lock_leaves_no_waiter_asleep() {
    loom::model(|| {
        let limiter = calm();
        let mut counted = Caller::arrive(&limiter);
        let releaser = spawn(move || counted.permit.succeed());
        let mut arrivals = [(); 3].map(|()| Caller::arrive(&limiter));
        releaser.join().unwrap();
        assert_eq!(arrivals.each_mut().map(Caller::runs), [true; 3]);
        assert_eq!((limiter.in_flight(), limiter.waiting()), (3, 0));
    });
}

#[test]
fn no_attempt_starts_without_the_lock_once_a_pause_has_begun() {
    loom::model(|| {
        let limiter = calm();
        let for_racer = limiter.clone();
        let racer = spawn(move || Caller::arrive(&for_racer));
        limiter.pause(std::time::Duration::from_secs(3_600));
        assert!(!Caller::arrive(&limiter).runs());
        let mut racer = racer.join().unwrap();
        assert_eq!(limiter.in_flight(), usize::from(racer.runs()));
    });
}

#[test]
fn a_permit_that_was_given_without_the_lock_can_be_lent() {
    loom::model(|| {
        let limiter = calm();
        let mut lender = Caller::arrive(&limiter);
        let mut inherited = inherited();
        inherited.lend(lender.permit.lent());
        let mut borrower = (
            Inheritance::new(|here| *here = inherited),
            Caller::arrive(&limiter),
        )
            .1;
        let racer = spawn(move || lender.permit.succeed());
        borrower.permit.succeed();
        racer.join().unwrap();
        assert_eq!(limiter.in_flight(), 0);
    });
}
