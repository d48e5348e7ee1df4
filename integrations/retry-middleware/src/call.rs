//! One request through `#[retry]`, for any kind of client.

use std::cell::Cell;
use std::pin::Pin;

use http::{HeaderMap, Method, StatusCode};
use retry_runtime::{Attempt, error_class, retry};

use crate::Repeat;
use crate::layer::Rules;
use crate::setback::Setback;

#[cfg(not(feature = "reqwest"))]
error_class!(Retryable, drivers(tower));
#[cfg(feature = "reqwest")]
error_class!(Retryable, drivers(reqwest, reqwest_middleware, tower));

/// A request, with the client that sends it.
pub(crate) trait Exchange: Send + Sized {
    type Response: Send + 'static;

    fn copy(&self) -> Option<Self>;
    fn send(self) -> impl Future<Output = Result<Self::Response, Setback>> + Send;
    fn head(response: &mut Self::Response) -> (StatusCode, &mut HeaderMap);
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

/// What `clone(…)` hands each attempt: a copy of the exchange or, if there can be none, the only one.
struct Copies<X> {
    exchange: Cell<Option<X>>,
    is_last: bool,
}

impl<X> Copies<X> {
    fn has_more(&self) -> bool {
        let kept = self.exchange.take();
        let has_more = kept.is_some();
        self.exchange.set(kept);
        has_more
    }
}

impl<X: Exchange> Clone for Copies<X> {
    fn clone(&self) -> Self {
        let kept = self.exchange.take();
        match kept.as_ref().filter(|_| !self.is_last).and_then(X::copy) {
            Some(copy) => {
                self.exchange.set(kept);
                Self { exchange: Some(copy).into(), is_last: false }
            }
            None => Self { exchange: kept.into(), is_last: true },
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
    Copies { exchange, is_last }: Copies<X>,
    attempt: Attempt<'_>,
) -> Result<X::Response, Setback> {
    if is_last {
        attempt.make_last();
    }
    let exchange = exchange.into_inner().ok_or_else(|| Setback::Broken("the request's body is used up".into()))?;
    let mut last = LastUnlessCleared((repeats != Repeats::Always).then_some(attempt));
    let mut response =
        exchange.send().await.inspect_err(|setback| _ = last.0.take_if(|_| setback.is_failure_to_connect()))?;
    let (status, headers) = X::head(&mut response);
    match Setback::of_head(rules, status, headers) {
        Some((error, verdict)) => Err(Setback::Status { error, verdict, response: Box::new(response) }),
        None => Ok(response),
    }
}

/// A function pays for each option that it names, and a key cannot be left out at run time. So there are three.
macro_rules! calls {
    ($rules:ident, $repeats:ident, $host:ident; $($function:ident($($options:tt)*);)*) => {$(
        #[retry(
            name = $rules.name,
            policy = $rules.policy,
            timeout = $rules.timeout,
            on = Retryable | Setback::Status { .. },
            when = |setback| setback.verdict($repeats == Repeats::Always && copies.has_more()),
            clone(copies),
            attempt = attempt,
            $($options)*
        )]
        async fn $function<X: Exchange>(
            $rules: &Rules,
            $repeats: Repeats,
            #[allow(unused_variables)] $host: String,
            copies: Copies<X>,
        ) -> Result<X::Response, Setback> {
            send_once($rules, $repeats, copies, attempt).await
        }
    )*};
}
calls! { rules, repeats, host;
    plain();
    guarded(
        breaker = rules.breaker, key = host, budget = rules.budget, limiter = rules.limiter,
        hedge = rules.hedge.filter(|_| repeats == Repeats::Always)
    );
    limited_per_host(
        breaker = rules.breaker, key = host, budget = rules.budget, limiter = rules.limiter, limiter_key = host,
        hedge = rules.hedge.filter(|_| repeats == Repeats::Always)
    );
}

pub(crate) async fn call<X: Exchange>(
    rules: &Rules,
    repeats: Repeats,
    exchange: X,
) -> Result<X::Response, tower::BoxError> {
    let is_plain = rules.breaker.or(rules.budget).or(rules.limiter).is_none() && rules.hedge.is_none();
    let host = if is_plain { String::new() } else { exchange.host() };
    let copies = Copies { exchange: Some(exchange).into(), is_last: repeats == Repeats::Never };
    let result = if is_plain {
        plain(rules, repeats, host, copies).await
    } else {
        // Boxed, so that a plain call's future stays small.
        let call: Pin<Box<dyn Future<Output = _> + Send>> = match rules.limits_per_host {
            true => Box::pin(limited_per_host(rules, repeats, host, copies)),
            false => Box::pin(guarded(rules, repeats, host, copies)),
        };
        call.await
    };
    result.or_else(Setback::into_result)
}
