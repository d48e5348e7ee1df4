//! One call, step by step: for middleware and other code that cannot use the attribute, which
//! writes this same loop.
//!
//! | step | does |
//! |---|---|
//! | [`Call::ready`] | asks the backoff, the breaker, the limiter and the budget whether an attempt may start |
//! | [`Call::run`] | runs the attempt under its timeout, where the calls inside it can learn about it |
//! | [`Call::settle`] | tells the guards how it went, decides on a retry, and publishes one event |
//!
//! ```
//! use std::io;
//! use retry_runtime::call::{Call, Judgement, Options, Ready};
//! use retry_runtime::on::Transient;
//!
//! async fn send(mut request: impl AsyncFnMut() -> io::Result<u16>) -> io::Result<u16> {
//!     let mut options = Options::new();
//!     options.named_guards(Some("api"), None, None);
//!     let mut call = Call::named("api::send", &mut options);
//!     loop {
//!         match call.ready() {
//!             Ready::Go => {}
//!             Ready::Wait => {
//!                 call.wait().await;
//!                 continue;
//!             }
//!             Ready::Refused(refusal) => return Err(io::Error::other(refusal.into_error())),
//!         }
//!         let result = call.run(request()).await.unwrap_or_else(|cut| Err(io::Error::other(cut.into_error())));
//!         let judgement = result.as_ref().map_or_else(Judgement::by_class::<Transient>, |_| Judgement::SUCCESS);
//!         if call.settle(&result, judgement).is_break() {
//!             return result;
//!         }
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
//! let mut replies = vec![Ok(200), Err(io::ErrorKind::TimedOut.into())];
//! assert_eq!(send(async || replies.pop().unwrap()).await.unwrap(), 200);
//! # }
//! ```
//!
//! A call that is dropped ends as `cancelled`, and gives its permits back. For hedging, run the
//! attempts in a [`Race`]. A step that is out of order panics in a debug build.

mod by_hand;
mod names;
mod options;
mod race;
pub(crate) mod retry_state;

pub use by_hand::Call;
pub use names::Names;
pub use options::Options;
pub use race::Race;

pub use crate::engine::breaker::DeferredOutcome;
pub use crate::engine::call::{Judgement, Ready, Wait};
pub use crate::engine::guard::{Interruption, Refusal};
pub use crate::engine::scope::Inbound;
pub use crate::extensions::limiter::HeldPermit;
