//! One request through `#[retry]`, for any kind of client.

use std::cell::Cell;
use std::ops::Deref;
use std::pin::Pin;

use http::{HeaderMap, Method, StatusCode};
use retry_runtime::{Attempt, error_class, retry};

use crate::Repeat;
use crate::layer::Rules;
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
    fn status(response: &Self::Response) -> StatusCode;
    fn headers(response: &mut Self::Response) -> &mut HeaderMap;
    /// `"host:port"`.
    fn host(&self) -> String;
}

/// When a request may be sent again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repeats {
    Always,
    IfNeverSent,
    Never,
}

impl Repeats {
    #[inline]
    pub(crate) fn of(method: &Method, headers: &HeaderMap, asked: Option<&Repeat>) -> Self {
        match asked {
            Some(Repeat(false)) => Self::Never,
            None if !method.is_idempotent() && headers.get("idempotency-key").is_none_or(|key| key.is_empty()) => {
                Self::IfNeverSent
            }
            _ => Self::Always,
        }
    }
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
    repeats: Repeats,
    mut copies: Copies<X>,
    attempt: Attempt<'_>,
) -> Sent<X> {
    if copies.is_last {
        attempt.make_last();
    }
    let mut last = LastUnlessCleared((repeats != Repeats::Always).then_some(attempt));
    let sent = match copies.sent.take() {
        Some(sent) => *sent,
        None => copies.exchange.get_mut().as_mut().ok_or_else(Setback::used_up)?.send(false).await,
    };
    let mut response = sent.inspect_err(|setback| _ = last.0.take_if(|_| setback.is_failure_to_connect()))?;
    match Setback::of_head(rules, X::status(&response), X::headers(&mut response)) {
        Some((error, verdict)) => Err(Setback::Status { error, verdict, response: Box::new(response) }),
        None => Ok(response),
    }
}

/// A key cannot be left out at run time, so there are two.
macro_rules! calls {
    ($host:ident; $($function:ident($($options:tt)*);)*) => {$(
        #[retry(
            name = rules.name,
            policy = rules.policy,
            timeout = rules.timeout,
            on = Retryable | Setback::Status { .. },
            when = |setback| setback.verdict(repeats == Repeats::Always && copies.has_more()),
            clone(copies),
            attempt = attempt,
            breaker = rules.breaker,
            key = $host,
            budget = rules.budget,
            limiter = rules.limiter,
            hedge = rules.hedge.filter(|_| repeats == Repeats::Always),
            $($options)*
        )]
        async fn $function<X: Exchange>(rules: &Rules, repeats: Repeats, $host: String, copies: Copies<X>) -> Sent<X> {
            send_once(rules, repeats, copies, attempt).await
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
    repeats: Repeats,
    exchange: X,
    sent: Option<Box<Sent<X>>>,
) -> Pin<Box<dyn Future<Output = Sent<X>> + Send + 'a>> {
    rules.note_use();
    let host = if rules.breaker.is_some() || rules.limits_per_host { exchange.host() } else { String::new() };
    let exchange = Some(exchange).filter(X::has_request).into();
    let copies = Copies { exchange, sent: sent.into(), is_last: repeats == Repeats::Never };
    match rules.limits_per_host {
        true => Box::pin(limited_per_host(rules, repeats, host, copies)),
        false => Box::pin(limited_together(rules, repeats, host, copies)),
    }
}

/// Where the attribute would only wait for the first attempt, that is made here, and only its failure goes there.
#[inline(always)]
pub(crate) fn call<'a, X: Exchange + 'a, Output>(
    rules: impl Deref<Target = Rules> + Send + 'a,
    repeats: Repeats,
    mut exchange: X,
    finish: impl FnOnce(Sent<X>) -> Output + Send + 'a,
) -> Pin<Box<dyn Future<Output = Output> + Send + 'a>> {
    Box::pin(async move {
        let failed = if rules.is_idle_until_failure() {
            match exchange.send(repeats != Repeats::Never).await {
                Ok(response) if is_plain_success(X::status(&response)) => return finish(Ok(response)),
                sent => Some(Box::new(sent)),
            }
        } else {
            None
        };
        finish(through_attribute(&rules, repeats, exchange, failed).await)
    })
}
