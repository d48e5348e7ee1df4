//! One request through the runtime's loop, for any kind of client.

use std::future::poll_fn;
use std::pin::pin;

use http::{Extensions, HeaderMap, StatusCode};
use retry_runtime::call::{Call, Interruption, Judgement, Options, Race, Ready};
use retry_runtime::http::HttpError;
use retry_runtime::{Attempt, Commit, Verdict, error_class};

use crate::Attempts;
use crate::body::Draining;
use crate::headers::{GRPC_STATUS, Propagated, TOOK_EFFECT};
use crate::held::{Held, leave_attempt_in_doubt};
use crate::repeats::{Effect, Kind, Tries};
use crate::rules::{OwnTime, Rules};
use crate::setback::{Setback, is_plain_success, is_success};

#[cfg(not(feature = "reqwest"))]
error_class!(Retryable, drivers(tower));
#[cfg(feature = "reqwest")]
error_class!(Retryable, drivers(reqwest, reqwest_middleware, tower));

/// A request, with the client that sends it.
pub(crate) trait Exchange: Send + Sized {
    type Response: Send + 'static;

    fn copy(&self) -> Option<Self>;
    #[inline]
    fn copy_or_take(exchange: &mut Option<Self>, keeps_original: bool) -> Option<Self> {
        let original = exchange.as_ref().filter(|_| keeps_original);
        original.and_then(Self::copy).or_else(|| exchange.take())
    }
    /// Sends a copy if it `keeps_original` and can make one, and else takes the request out of its
    /// place. It does either only once that can be sent, since each move of a request is large.
    fn send(
        exchange: &mut Option<Self>,
        keeps_original: bool,
        propagated: Propagated,
    ) -> impl Future<Output = Sent<Self>> + Send;
    /// Whether this is the answer to another request than the write that was sent.
    fn is_after_redirect(_: &Self::Response) -> bool {
        false
    }
    fn head(response: &mut Self::Response) -> (StatusCode, &mut HeaderMap);
    fn extensions(response: &mut Self::Response) -> &mut Extensions;
    /// `None` if the body can only be dropped.
    fn drain(response: Self::Response) -> Option<Draining>;
    /// The key for the guards, which is `"host:port"` if the request has a host.
    fn host(&self) -> String;
    fn own_time(&self) -> OwnTime;
}

pub(crate) type Sent<X> = Result<<X as Exchange>::Response, Setback>;

/// Gives the response with what its body is to hold.
pub(crate) async fn call<X: Exchange>(
    rules: &Rules,
    kind: Kind,
    original: &mut Option<X>,
) -> Result<(X::Response, Held), tower::BoxError> {
    let own_time = original.as_ref().map_or(OwnTime::None, X::own_time);
    let mut options = Options::new();
    rules.set_options(&mut options, kind, own_time, || {
        original.as_ref().map(X::host).unwrap_or_default()
    });
    let mut call = Call::of(&rules.names, &mut options);
    let request = Request {
        rules,
        kind,
        own_time,
        tries: Tries::default(),
    };
    let mut draining = None::<Draining>;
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
        let (mut sent, judgement) = if rules.hedge(kind).is_some() {
            // The box keeps the race out of the futures of all other requests.
            Box::pin(request.race(&mut call, original)).await
        } else {
            let start = request.start(&mut call);
            let ran = call
                .run(request.send_once(original, kind.may_repeat(), &start))
                .await;
            // An attempt that was interrupted may not have found out yet that there is no copy.
            let can_copy = original
                .as_ref()
                .is_some_and(|original| ran.is_ok() || original.copy().is_some());
            request.judge(ran, can_copy, || call.attempt())
        };
        let held = match &mut sent {
            Ok(response) => Held::take(&mut call, rules, kind, X::head(response).1),
            Err(_) => Held::default(),
        };
        if call.settle(&sent, judgement).is_break() {
            let mut response = sent.or_else(Setback::into_result)?;
            X::extensions(&mut response).insert(Attempts(request.tries.count()));
            return Ok((response, held));
        }
        draining = sent.or_else(Setback::into_result).ok().and_then(X::drain);
    }
}

/// What all the attempts of one request share.
struct Request<'a> {
    rules: &'a Rules,
    kind: Kind,
    own_time: OwnTime,
    tries: Tries,
}

/// What an attempt that has been admitted takes along.
struct Start<'a> {
    propagated: Propagated,
    /// Only a request that is a commit needs it.
    attempt: Option<Attempt<'a>>,
}

type Judged<Response> = (Result<Response, Setback>, Judgement<Setback>);

impl<'a> Request<'a> {
    #[inline]
    fn start(&self, call: &mut Call<'a>) -> Start<'a> {
        call.allow_faults(true, true);
        Start {
            propagated: self.rules.propagated(call, self.kind, self.own_time),
            attempt: self.kind.is_commit().then(|| call.attempt()),
        }
    }

    /// Any `attempt` of the call can forbid it to repeat.
    #[inline]
    fn judge<Response>(
        &self,
        ran: Result<(Effect, Result<Response, Setback>), Interruption>,
        can_copy: bool,
        attempt: impl FnOnce() -> Attempt<'a>,
    ) -> Judged<Response> {
        let (effect, sent) =
            ran.unwrap_or_else(|cut| (Effect::Unknown, Err(Setback::Failed(cut.into_error()))));
        if !can_copy || !self.kind.may_repeat_after(effect) {
            attempt().forbid_repeat();
        }
        let judgement = sent.as_ref().map_or_else(judge, |_| Judgement::SUCCESS);
        (sent, judgement)
    }

    /// Runs the attempt that has been admitted, with a hedge beside it if it is slow.
    async fn race<X: Exchange>(
        &self,
        call: &mut Call<'a>,
        original: &mut Option<X>,
    ) -> Judged<X::Response> {
        let first = call.attempt();
        let mut race = pin!(Race::new(call));
        loop {
            if let Some(call) = race.as_mut().admit(|| false) {
                // The two attempts cannot both borrow the original.
                let mut exchange = X::copy_or_take(original, true);
                if original.is_none() {
                    first.forbid_repeat();
                }
                let start = self.start(call);
                race.as_mut()
                    .start(async move { self.send_once(&mut exchange, false, &start).await });
            }
            let Some(ran) = race.as_mut().next().await else {
                continue;
            };
            let (sent, judgement) = self.judge(ran, original.is_some(), || first);
            if let Some(stands) = race.as_mut().settle(sent, judgement) {
                return stands;
            }
        }
    }

    async fn send_once<X: Exchange>(
        &self,
        exchange: &mut Option<X>,
        keeps_original: bool,
        start: &Start<'_>,
    ) -> (Effect, Sent<X>) {
        let this = self.tries.start();
        let commit = start.attempt.as_ref().map(Attempt::committing);
        let mut sent = X::send(exchange, keeps_original, start.propagated).await;
        // A header that is not standard is slow to look up, so this is asked once.
        let has_grpc_status = sent
            .as_mut()
            .is_ok_and(|response| X::head(response).1.contains_key(GRPC_STATUS));
        let effect = self.effect_of::<X>(&mut sent, has_grpc_status, commit);
        let may_follow_an_effect = this.may_follow_an_effect();
        this.had(effect);
        let Ok(response) = &mut sent else {
            return (effect, sent);
        };

        let is_after_redirect = X::is_after_redirect(response);
        let (status, headers) = X::head(response);
        // After a redirect, a 429 would tell the caller to send a write again that may be done.
        let is_echo = self.kind.may_be_echo(status) && may_follow_an_effect
            || is_after_redirect && status == StatusCode::TOO_MANY_REQUESTS;
        let answer = |verdict| (HttpError::new(status.as_u16()).into(), verdict);
        let (error, verdict) = match Setback::of_head(self.rules, status, headers, has_grpc_status)
        {
            Some(failure) => failure,
            None if self.kind.is_first_try_running(status) && !this.is_alone() => {
                answer(Verdict::Conflict)
            }
            // As a failure to retry, it waits for the other try.
            None if is_echo && this.has_rival() => answer(Verdict::Conflict),
            None if is_echo || this.has_rival() && !is_plain_success(status) => {
                answer(Verdict::Stop)
            }
            None => return (effect, sent),
        };
        let is_lasting_echo = is_echo && self.kind.is_lasting_echo(status);
        let would_mislead_caller = is_lasting_echo && verdict == Verdict::Stop;
        if would_mislead_caller || headers.contains_key(TOOK_EFFECT) {
            leave_attempt_in_doubt();
        }
        let response = sent
            .ok()
            .filter(|_| !is_echo)
            .map(|response| Box::new(response) as _);
        (
            effect,
            Err(Setback::Status {
                error,
                verdict,
                response,
            }),
        )
    }

    /// Says what a try may have done, and ends its commit by that.
    #[inline]
    fn effect_of<X: Exchange>(
        &self,
        sent: &mut Sent<X>,
        has_grpc_status: bool,
        commit: Option<Commit>,
    ) -> Effect {
        let effect = match sent {
            Ok(response) if X::is_after_redirect(response) => Effect::Unknown,
            Ok(response) => Effect::of_head(X::head(response), has_grpc_status),
            Err(Setback::Unsent(_) | Setback::Broken(_)) => Effect::None,
            Err(_) => Effect::Unknown,
        };
        match commit {
            Some(commit) if effect == Effect::None => commit.refused(),
            Some(commit)
                if sent
                    .as_mut()
                    .is_ok_and(|response| is_success(X::head(response))) =>
            {
                commit.done()
            }
            Some(commit) => commit.in_doubt(),
            None => {}
        }
        effect
    }
}

fn judge(setback: &Setback) -> Judgement<Setback> {
    match setback {
        Setback::Status { verdict, .. } => Judgement::error().when(*verdict),
        Setback::Failed(_) | Setback::Unsent(_) => Judgement::by_class::<Retryable>(setback),
        Setback::Broken(_) => Judgement::by_class::<Retryable>(setback).when(false),
    }
}
