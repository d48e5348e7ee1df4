//! One request through `#[retry]`, for any kind of client.

use std::cell::Cell;
use std::ops::Deref;
use std::pin::Pin;

use http::{HeaderMap, StatusCode};
use retry_runtime::http::HttpError;
use retry_runtime::{Attempt, Verdict, error_class, retry};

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
    /// Sends the request. If it `is_needed_again`, a failure leaves a copy behind, where there can be one.
    fn send(&mut self, is_needed_again: bool) -> impl Future<Output = Result<Self::Response, Setback>> + Send;
    fn has_request(&self) -> bool;
    /// Whether it is certain that no server got the request.
    fn was_never_sent(setback: &Setback) -> bool;
    fn status(response: &Self::Response) -> StatusCode;
    fn headers(response: &mut Self::Response) -> &mut HeaderMap;
    /// `"host:port"`.
    fn host(&self) -> String;
}

type Sent<X> = Result<<X as Exchange>::Response, Setback>;

/// What `clone(…)` hands each attempt: a copy of the exchange or, if there can be none, the only one.
struct Copies<X: Exchange> {
    exchange: Cell<Option<X>>,
    /// The result of the first attempt, if that has been made already.
    sent: Cell<Option<Box<Sent<X>>>>,
    is_last: bool,
}

impl<X: Exchange> Copies<X> {
    fn has_more(&self) -> bool {
        let kept = self.exchange.take();
        let has_more = kept.is_some();
        self.exchange.set(kept);
        has_more
    }
}

impl<X: Exchange> Clone for Copies<X> {
    fn clone(&self) -> Self {
        if let Some(sent) = self.sent.take() {
            return Self { exchange: None.into(), sent: Some(sent).into(), is_last: !self.has_more() };
        }
        let kept = self.exchange.take();
        match kept.as_ref().filter(|_| !self.is_last).and_then(X::copy) {
            Some(copy) => {
                self.exchange.set(kept);
                Self { exchange: Some(copy).into(), sent: None.into(), is_last: false }
            }
            None => Self { exchange: kept.into(), sent: None.into(), is_last: true },
        }
    }
}

/// Also an attempt that `timeout` drops may have reached the server.
struct LastUnlessCleared<'call>(Option<Attempt<'call>>);

impl Drop for LastUnlessCleared<'_> {
    fn drop(&mut self) {
        self.0.inspect(Attempt::make_last);
    }
}

async fn send_once<X: Exchange>(
    rules: &Rules,
    kind: Kind,
    tries: &Tries,
    mut copies: Copies<X>,
    attempt: Attempt<'_>,
) -> Sent<X> {
    if copies.is_last {
        attempt.make_last();
    }
    let mut last = LastUnlessCleared((!kind.may_repeat_after(Effect::Unknown)).then_some(attempt));
    let this = tries.start();
    let mut had = |effect| {
        this.had(effect);
        last.0.take_if(|_| kind.may_repeat_after(effect));
    };
    let sent = match copies.sent.take() {
        Some(sent) => *sent,
        None => copies.exchange.get_mut().as_mut().ok_or_else(Setback::used_up)?.send(false).await,
    };
    let mut response =
        sent.inspect_err(|setback| had(if X::was_never_sent(setback) { Effect::NeverSent } else { Effect::Unknown }))?;
    let status = X::status(&response);
    let is_echo = kind.may_be_echo(status) && this.may_follow_an_effect();
    had(Effect::of_status(status));
    let answer = |verdict| (HttpError::new(status.as_u16()), verdict);
    let (error, verdict) = match Setback::of_head(rules, status, X::headers(&mut response)) {
        Some(retried) => retried,
        None if kind.is_first_try_running(status) && !this.is_alone() => answer(Verdict::Conflict),
        // As a failure to retry, it waits for the other try.
        None if is_echo && this.has_rival() => answer(Verdict::Conflict),
        None if is_echo || this.has_rival() && !is_plain_success(status) => answer(Verdict::Stop),
        None => return Ok(response),
    };
    Err(Setback::Status { error, verdict, response: (!is_echo).then(|| Box::new(response) as _) })
}

/// A key cannot be left out at run time, so there are two.
macro_rules! calls {
    ($host:ident; $($function:ident($($options:tt)*);)*) => {$(
        #[retry(
            name = rules.name,
            policy = rules.policy,
            timeout = rules.timeout,
            on = Retryable | Setback::Status { .. },
            when = |setback| setback.verdict(kind.repeats == Repeats::Always && copies.has_more()),
            clone(copies),
            attempt = attempt,
            breaker = rules.breaker,
            key = $host,
            budget = rules.budget,
            limiter = rules.limiter,
            hedge = rules.hedge.filter(|_| kind.repeats == Repeats::Always),
            $($options)*
        )]
        async fn $function<X: Exchange>(rules: &Rules, kind: Kind, tries: Tries, $host: String, copies: Copies<X>) -> Sent<X> {
            send_once(rules, kind, &tries, copies, attempt).await
        }
    )*};
}
calls! { host;
    limited_together();
    limited_per_host(limiter_key = host);
}

/// Boxed apart, so that the future of a request that needs none of it stays small.
#[inline(never)]
fn through_attribute<'a, X: Exchange + 'a>(
    rules: &'a Rules,
    kind: Kind,
    exchange: X,
    sent: Option<Box<Sent<X>>>,
) -> Pin<Box<dyn Future<Output = Sent<X>> + Send + 'a>> {
    rules.note_use();
    let host = if rules.breaker.is_some() || rules.limits_per_host { exchange.host() } else { String::new() };
    let exchange = Some(exchange).filter(X::has_request).into();
    let copies = Copies { exchange, sent: sent.into(), is_last: kind.repeats == Repeats::Never };
    match rules.limits_per_host {
        true => Box::pin(limited_per_host(rules, kind, Tries::default(), host, copies)),
        false => Box::pin(limited_together(rules, kind, Tries::default(), host, copies)),
    }
}

/// Where the attribute would only wait for the first attempt, that is made here, and only its failure goes there.
#[inline(always)]
pub(crate) fn call<'a, X: Exchange + 'a, Output>(
    rules: impl Deref<Target = Rules> + Send + 'a,
    kind: Kind,
    mut exchange: X,
    finish: impl FnOnce(Sent<X>) -> Output + Send + 'a,
) -> Pin<Box<dyn Future<Output = Output> + Send + 'a>> {
    Box::pin(async move {
        let failed = if rules.is_idle_until_failure() {
            match exchange.send(kind.repeats != Repeats::Never).await {
                Ok(response) if is_plain_success(X::status(&response)) => return finish(Ok(response)),
                sent => Some(Box::new(sent)),
            }
        } else {
            None
        };
        finish(through_attribute(&rules, kind, exchange, failed).await)
    })
}
