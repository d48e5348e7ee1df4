//! One request through the runtime's loop, for any kind of client.

use std::future::poll_fn;
use std::pin::pin;

use http::{Extensions, HeaderMap, StatusCode};
use retry_runtime::call::{Call, Interruption, Judgement, Options, Race, Ready};
use retry_runtime::http::HttpError;
use retry_runtime::{Attempt, Commit, Verdict, error_class};

use crate::Attempts;
use crate::body::Draining;
use crate::headers::{Propagated, TOOK_EFFECT};
use crate::held::Held;
use crate::repeats::{Effect, Kind, Repeats, Tries};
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
    /// Takes the request out of its place once that can be sent. Each move of it is a large copy.
    fn send(
        exchange: &mut Option<Self>,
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
        first: call.attempt(),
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
            let mut exchange = request.exchange_for_attempt(original);
            let propagated = request.start(&mut call);
            request.judge(call.run(request.send_once(&mut exchange, propagated)).await)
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
    /// Any attempt can forbid the call to repeat.
    first: Attempt<'a>,
}

type Judged<Response> = (Result<Response, Setback>, Judgement<Setback>);

impl<'a> Request<'a> {
    /// A copy of the `original`, or else that itself, which is then sent for the last time.
    #[inline(always)]
    fn exchange_for_attempt<X: Exchange>(&self, original: &mut Option<X>) -> Option<X> {
        let copy = original
            .as_ref()
            .filter(|_| self.kind.repeats != Repeats::Never)
            .and_then(X::copy);
        if copy.is_some() {
            return copy;
        }
        self.first.forbid_repeat();
        original.take()
    }

    /// Takes the attempt that has been admitted, and gives what that has to tell the server.
    #[inline]
    fn start(&self, call: &mut Call<'a>) -> Propagated {
        call.allow_faults(true, true);
        self.rules.propagated(call, self.kind, self.own_time)
    }

    #[inline]
    fn judge<Response>(
        &self,
        ran: Result<(Effect, Result<Response, Setback>), Interruption>,
    ) -> Judged<Response> {
        let (effect, sent) =
            ran.unwrap_or_else(|cut| (Effect::Unknown, Err(Setback::Failed(cut.into_error()))));
        if !self.kind.may_repeat_after(effect) {
            self.first.forbid_repeat();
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
        let mut race = pin!(Race::new(call));
        loop {
            if let Some(call) = race.as_mut().admit(|| false) {
                let (mut exchange, propagated) =
                    (self.exchange_for_attempt(original), self.start(call));
                race.as_mut()
                    .start(async move { self.send_once(&mut exchange, propagated).await });
            }
            let Some(ran) = race.as_mut().next().await else {
                continue;
            };
            let (sent, judgement) = self.judge(ran);
            if let Some(stands) = race.as_mut().settle(sent, judgement) {
                return stands;
            }
        }
    }

    async fn send_once<X: Exchange>(
        &self,
        exchange: &mut Option<X>,
        propagated: Propagated,
    ) -> (Effect, Sent<X>) {
        let this = self.tries.start();
        let commit = self.kind.is_commit().then(|| self.first.committing());
        let mut sent = X::send(exchange, propagated).await;
        let effect = self.effect_of::<X>(&mut sent, commit);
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
        let (error, verdict) = match Setback::of_head(self.rules, status, headers) {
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
            self.first.committing().in_doubt();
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
    fn effect_of<X: Exchange>(&self, sent: &mut Sent<X>, commit: Option<Commit>) -> Effect {
        let effect = match sent {
            Ok(response) if X::is_after_redirect(response) => Effect::Unknown,
            Ok(response) => Effect::of_head(X::head(response)),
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
