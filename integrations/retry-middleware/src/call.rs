//! One request through the runtime's loop, for any kind of client.

use std::pin::pin;

use http::{HeaderMap, StatusCode};
use retry_runtime::call::{Call, Judgement, Race, Ready};
use retry_runtime::http::HttpError;
use retry_runtime::{Verdict, error_class};

use crate::layer::Rules;
use crate::repeats::{Effect, Kind, Repeats, Tries};
use crate::setback::{Setback, is_plain_success};

#[cfg(not(feature = "reqwest"))]
error_class!(Retryable, drivers(tower));
#[cfg(feature = "reqwest")]
error_class!(Retryable, drivers(reqwest, reqwest_middleware, tower));

/// A request, with the client that sends it.
pub(crate) trait Exchange: Send + Sized {
    type Response: Send + 'static;

    fn copy(&self) -> Option<Self>;
    fn send(self) -> impl Future<Output = Sent<Self>> + Send;
    /// What the server may have made of the request.
    fn effect(sent: &Sent<Self>) -> Effect;
    fn head(response: &mut Self::Response) -> (StatusCode, &mut HeaderMap);
    /// `"host:port"`.
    fn host(&self) -> String;
}

pub(crate) type Sent<X> = Result<<X as Exchange>::Response, Setback>;

pub(crate) async fn call<X: Exchange>(rules: &Rules, kind: Kind, exchange: X) -> Sent<X> {
    let mut options = rules.options(kind, || exchange.host());
    let mut call = Call::named(rules.name, &mut options);
    let tries = Tries::default();
    let mut original = Some(exchange);
    loop {
        if match call.ready() {
            Ready::Go => false,
            Ready::Wait => true,
            Ready::Refused(refusal) => return Err(Setback::Failed(refusal.into_error())),
        } {
            call.wait().await;
            continue;
        }
        let attempt = call.attempt();
        let (sent, judgement) = {
            let mut race = pin!(Race::new(&mut call));
            loop {
                if let Some(call) = race.as_mut().admit(|| false) {
                    call.allow_faults(true, true);
                    let copy = original.as_ref().filter(|_| kind.repeats != Repeats::Never).and_then(X::copy);
                    if copy.is_none() {
                        attempt.make_last();
                    }
                    race.as_mut().start(send_once(rules, kind, &tries, copy.or_else(|| original.take())));
                }
                let Some(ran) = race.as_mut().next().await else { continue };
                let (effect, sent) =
                    ran.unwrap_or_else(|cut| (Effect::Unknown, Err(Setback::Failed(cut.into_error()))));
                if !kind.may_repeat_after(effect) {
                    attempt.make_last();
                }
                let judgement = sent.as_ref().map_or_else(judge, |_| Judgement::SUCCESS);
                if let Some(stands) = race.as_mut().settle(sent, judgement) {
                    break stands;
                }
            }
        };
        if call.settle(&sent, judgement).is_break() {
            return sent;
        }
    }
}

fn judge(setback: &Setback) -> Judgement<Setback> {
    match setback {
        Setback::Status { verdict, .. } => Judgement::error().when(*verdict),
        Setback::Failed(_) => Judgement::by_class::<Retryable>(setback),
        Setback::Broken(_) => Judgement::by_class::<Retryable>(setback).when(false),
    }
}

async fn send_once<X: Exchange>(rules: &Rules, kind: Kind, tries: &Tries, exchange: Option<X>) -> (Effect, Sent<X>) {
    let Some(exchange) = exchange else { return (Effect::NeverSent, Err(Setback::used_up())) };
    let this = tries.start();
    let sent = exchange.send().await;
    let effect = X::effect(&sent);
    let may_follow_an_effect = this.may_follow_an_effect();
    this.had(effect);
    let Ok(mut response) = sent else { return (effect, sent) };
    let (status, headers) = X::head(&mut response);
    let is_echo = kind.may_be_echo(status) && may_follow_an_effect;
    let answer = |verdict| (HttpError::new(status.as_u16()), verdict);
    let (error, verdict) = match Setback::of_head(rules, status, headers) {
        Some(retried) => retried,
        None if kind.is_first_try_running(status) && !this.is_alone() => answer(Verdict::Conflict),
        // As a failure to retry, it waits for the other try.
        None if is_echo && this.has_rival() => answer(Verdict::Conflict),
        None if is_echo || this.has_rival() && !is_plain_success(status) => answer(Verdict::Stop),
        None => return (effect, Ok(response)),
    };
    (effect, Err(Setback::Status { error, verdict, response: (!is_echo).then(|| Box::new(response) as _) }))
}
