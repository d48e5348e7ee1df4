//! Writes the loop. There is one template for every function.

mod attempt;
mod chaos;
mod class;
mod closure;
mod commit;
mod error_source;
mod expansion;
mod filter;
mod function;
mod guards;
mod hedge;
mod ready;
mod recover;
mod restore;
mod settle;
mod site;
mod stream;
mod transaction;
mod used_up;
mod values;

pub(crate) use class::class;
pub(crate) use closure::closure;
pub(crate) use commit::commit;
pub(crate) use error_source::error_source;
use expansion::{Expansion, Tokens, code, word};
pub(crate) use function::function;
pub(crate) use recover::unchanged;
