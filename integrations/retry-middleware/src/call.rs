//! One request through the runtime's loop, for any kind of client.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use retry_runtime::call::{Call, HeldPermit, Judgement, Race, Ready};
use retry_runtime::http::HttpError;
use retry_runtime::{Attempt, Verdict, error_class};

use crate::body::Draining;
use crate::headers::{Propagated, TOOK_EFFECT};
use crate::layer::Rules;
use crate::repeats::{Effect, Kind, Repeats, Tries};
use crate::setback::{Setback, is_plain_success, is_success};

#[cfg(not(feature = "reqwest"))]
error_class!(Retryable, drivers(tower));
#[cfg(feature = "reqwest")]
error_class!(Retryable, drivers(reqwest, reqwest_middleware, tower));

/// A request, with the client that sends it.
pub(crate) trait Exchange: Send + Sized {
    type Response: Send + 'static;

    fn copy(&self) -> Option<Self>;
    fn send(self, propagated: Propagated) -> impl Future<Output = Sent<Self>> + Send;
    /// Whether this is the answer to another request than the write that was sent.
    fn is_after_redirect(_: &Self::Response) -> bool {
        false
    }
    fn head(response: &mut Self::Response) -> (StatusCode, &mut HeaderMap);
    /// `None` if the body can only be dropped.
    fn drain(response: Self::Response) -> Option<Draining>;
    /// `"host:port"`.
    fn host(&self) -> String;
    fn own_time(&self) -> OwnTime;
}

/// The limit that a request brings along, which takes the place of the layer's timeout.
#[derive(Clone, Copy)]
pub(crate) enum OwnTime {
    None,
    #[cfg(feature = "reqwest")]
    ForEachAttempt(Duration),
    ForAll(Duration),
}

pub(crate) type Sent<X> = Result<<X as Exchange>::Response, Setback>;

/// Gives the response with the permit that its body is to hold.
pub(crate) async fn call<X: Exchange>(
    rules: &Rules,
    kind: Kind,
    exchange: X,
) -> Result<(X::Response, Option<HeldPermit>), tower::BoxError> {
    let own_time = exchange.own_time();
    let mut options = rules.options(kind, own_time, || exchange.host());
    let mut call = Call::named(rules.name, &mut options);
    let (tries, mut original, mut draining) = (Tries::default(), Some(exchange), None::<Draining>);
    loop {
        if match call.ready() {
            Ready::Go => false,
            Ready::Wait => true,
            Ready::Refused(refusal) => return Err(refusal.into_error()),
        } {
            let mut wait = pin!(call.wait());
            poll_fn(|cx| {
                draining.take_if(|body| body.as_mut().poll(cx).is_ready());
                wait.as_mut().poll(cx)
            })
            .await;
            draining = None;
            continue;
        }
        let first = call.attempt();
        let (sent, judgement) = {
            let mut race = pin!(Race::new(&mut call));
            loop {
                if let Some(call) = race.as_mut().admit(|| false) {
                    call.allow_faults(true, true);
                    let copy = original.as_ref().filter(|_| kind.repeats != Repeats::Never).and_then(X::copy);
                    if copy.is_none() {
                        first.forbid_repeat();
                    }
                    let (attempt, propagated) = (call.attempt(), rules.propagated(call, own_time));
                    let exchange = copy.or_else(|| original.take());
                    race.as_mut().start(send_once(rules, kind, &tries, attempt, propagated, exchange));
                }
                let Some(ran) = race.as_mut().next().await else { continue };
                let (effect, sent) =
                    ran.unwrap_or_else(|cut| (Effect::Unknown, Err(Setback::Failed(cut.into_error()))));
                if !kind.may_repeat_after(effect) {
                    first.forbid_repeat();
                }
                let judgement = sent.as_ref().map_or_else(judge, |_| Judgement::SUCCESS);
                if let Some(stands) = race.as_mut().settle(sent, judgement) {
                    break stands;
                }
            }
        };
        let permit = if sent.is_ok() { call.hold_permit() } else { None };
        if call.settle(&sent, judgement).is_break() {
            return Ok((sent.or_else(Setback::into_result)?, permit));
        }
        draining = sent.or_else(Setback::into_result).ok().and_then(X::drain);
    }
}

fn judge(setback: &Setback) -> Judgement<Setback> {
    match setback {
        Setback::Status { verdict, .. } => Judgement::error().when(*verdict),
        Setback::Failed(_) | Setback::Unsent(_) => Judgement::by_class::<Retryable>(setback),
        Setback::Broken(_) => Judgement::by_class::<Retryable>(setback).when(false),
    }
}

async fn send_once<X: Exchange>(
    rules: &Rules,
    kind: Kind,
    tries: &Tries,
    attempt: Attempt<'_>,
    propagated: Propagated,
    exchange: Option<X>,
) -> (Effect, Sent<X>) {
    let Some(exchange) = exchange else { return (Effect::NeverSent, Err(Setback::used_up())) };
    let this = tries.start();
    let commit = kind.is_commit().then(|| attempt.committing());
    let mut sent = exchange.send(propagated).await;
    let effect = match &mut sent {
        Ok(response) if X::is_after_redirect(response) => Effect::Unknown,
        Ok(response) => kind.effect_of(X::head(response)),
        Err(Setback::Unsent(_) | Setback::Broken(_)) => Effect::NeverSent,
        Err(_) => Effect::Unknown,
    };
    match commit {
        Some(commit) if kind.rules_out_commit(effect) => commit.refused(),
        Some(commit) if sent.as_mut().is_ok_and(|response| is_success(X::head(response))) => commit.done(),
        Some(commit) => commit.in_doubt(),
        None => {}
    }
    let may_follow_an_effect = this.may_follow_an_effect();
    this.had(effect);
    let Ok(mut response) = sent else { return (effect, sent) };

    let (status, headers) = X::head(&mut response);
    let is_echo = kind.may_be_echo(status) && may_follow_an_effect;
    let answer = |verdict| (HttpError::new(status.as_u16()).into(), verdict);
    let (error, verdict) = match Setback::of_head(rules, status, headers) {
        Some(failure) => failure,
        None if kind.is_first_try_running(status) && !this.is_alone() => answer(Verdict::Conflict),
        // As a failure to retry, it waits for the other try.
        None if is_echo && this.has_rival() => answer(Verdict::Conflict),
        None if is_echo || this.has_rival() && !is_plain_success(status) => answer(Verdict::Stop),
        None => return (effect, Ok(response)),
    };
    let took_effect = headers.contains_key(TOOK_EFFECT);
    let setback = Setback::Status { error, verdict, response: (!is_echo).then(|| Box::new(response) as _) };
    if took_effect {
        attempt.committing().in_doubt();
    }
    (effect, Err(setback))
}
