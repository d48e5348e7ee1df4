//! Every interleaving of a few threads through the real hand-off.

use std::borrow::Cow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Wake, Waker};

use loom::thread::spawn;

use super::*;
use crate::scope::{Inheritance, inherited};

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
        let call: &KeyedLimiter = Box::leak(Box::new(KeyedLimiter::new(Cow::Owned(limiter.clone()))));
        let mut caller = Self { permit: call.permit(Bounds::default()), woken: Arc::default() };
        caller.permit.ask().unwrap();
        caller.poll();
        caller
    }

    fn poll(&mut self) {
        self.permit.poll(&Waker::from(self.woken.clone()), None, Moment::LONG_AGO).unwrap();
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
        [holder, leaver].map(|caller| spawn(move || drop(caller))).into_iter().for_each(|racer| racer.join().unwrap());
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
        let mut borrower = (Inheritance::new(|here| *here = inherited), Caller::arrive(&limiter)).1;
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
        assert_eq!({ waiters }.each_mut().map(Caller::runs), [true, true, false]);
    });
}
