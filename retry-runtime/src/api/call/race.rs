use std::fmt;
use std::pin::Pin;

use super::by_hand::Call;
use crate::engine::call::Judgement;
use crate::engine::call::outcome::Outcome;
use crate::engine::guard::Interruption;
use crate::extensions::hedging;

pin_project_lite::pin_project! {
    /// Takes the place of [`Call::run`], and starts a second attempt beside one that is slow.
    ///
    /// ```
    /// # use {retry_runtime::call::{Call, Judgement, Options, Race, Ready}, std::{io, pin::pin, time::Duration}};
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let mut options = Options::new();
    /// options.hedge(Some(Duration::from_secs(1)));
    /// let mut call = Call::named("api::get", &mut options);
    /// assert!(matches!(call.ready(), Ready::Go));
    /// let (result, judgement) = {
    ///     let mut race = pin!(Race::new(&mut call));
    ///     loop {
    ///         if let Some(call) = race.as_mut().admit(|| false) {
    ///             let number = call.attempt().number();
    ///             race.as_mut().start(async move {
    ///                 tokio::time::sleep(Duration::from_secs(if number == 1 { 60 } else { 1 })).await;
    ///                 io::Result::Ok(number)
    ///             });
    ///         }
    ///         let Some(ran) = race.as_mut().next().await else { continue };
    ///         let result = ran.unwrap_or_else(|cut| Err(io::Error::other(cut.into_error())));
    ///         let judgement = if result.is_ok() { Judgement::SUCCESS } else { Judgement::error() };
    ///         if let Some(stands) = race.as_mut().settle(result, judgement) {
    ///             break stands;
    ///         }
    ///     }
    /// };
    /// assert!(call.settle(&result, judgement).is_break());
    /// assert_eq!(result.unwrap(), 2);
    /// # }
    /// ```
    pub struct Race<'call, 'options, F, E> {
        #[pin]
        engine: hedging::Race<'call, Call<'options>, F, E>,
    }
}

impl<'call, 'options, F: Future, E> Race<'call, 'options, F, E> {
    /// For an attempt that [`Call::ready`] has admitted.
    pub fn new(call: &'call mut Call<'options>) -> Self {
        let hedger = call.of_call.hedger.as_ref();
        Self {
            engine: hedging::Race::new(call, hedger),
        }
    }

    /// Gives the call if an attempt is due and may start, which has to follow at once.
    pub fn admit(
        self: Pin<&mut Self>,
        is_shut_down: impl FnOnce() -> bool,
    ) -> Option<&mut Call<'options>> {
        self.project().engine.admit(is_shut_down)
    }

    /// Takes the body of the attempt that was admitted.
    pub fn start(self: Pin<&mut Self>, body: F) {
        self.project().engine.start(body);
    }

    /// Gives the result of the next attempt to end, or `None` when the hedge is due.
    pub fn next(
        self: Pin<&mut Self>,
    ) -> impl Future<Output = Option<Result<F::Output, Interruption>>> {
        self.project().engine.next()
    }

    /// Takes the result of the attempt that has just ended. Gives the one that stands, for
    /// [`Call::settle`], once that is known.
    pub fn settle<R: Outcome<Error = E>>(
        self: Pin<&mut Self>,
        result: R,
        judgement: Judgement<E>,
    ) -> Option<(R, Judgement<E>)> {
        self.project().engine.settle(result, judgement)
    }
}

impl<F, E> fmt::Debug for Race<'_, '_, F, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Race").finish_non_exhaustive()
    }
}
