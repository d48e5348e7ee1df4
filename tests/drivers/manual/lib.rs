//! The README and the pages of the manual, as doctests.

#![cfg(doctest)]

#[doc = include_str!("../../../README.md")]
mod readme {}
#[doc = include_str!("../../../docs/architecture.md")]
mod architecture {}
#[doc = include_str!("../../../docs/performance.md")]
mod performance {}
#[doc = include_str!("../../../retry-runtime/docs/breakers-and-budgets.md")]
mod breakers_and_budgets {}
#[doc = include_str!("../../../retry-runtime/docs/databases-and-files.md")]
mod databases_and_files {}
#[doc = include_str!("../../../retry-runtime/docs/errors.md")]
mod errors {}
#[doc = include_str!("../../../retry-runtime/docs/hedging.md")]
mod hedging {}
#[doc = include_str!("../../../retry-runtime/docs/tutorial.md")]
mod tutorial {}
#[doc = include_str!("../../../retry-runtime/docs/library-authors.md")]
mod library_authors {}
#[doc = include_str!("../../../retry-runtime/docs/limiters.md")]
mod limiters {}
#[doc = include_str!("../../../retry-runtime/docs/moving-over.md")]
mod moving_over {}
#[doc = include_str!("../../../retry-runtime/docs/retrying-safely.md")]
mod retrying_safely {}
#[doc = include_str!("../../../retry-runtime/docs/platforms.md")]
mod platforms {}
#[doc = include_str!("../../../retry-runtime/docs/recipes.md")]
mod recipes {}
#[doc = include_str!("../../../retry-runtime/docs/settings.md")]
mod settings {}
#[doc = include_str!("../../../retry-runtime/docs/testing.md")]
mod testing {}
#[doc = include_str!("../../../retry-runtime/docs/watching.md")]
mod watching {}
