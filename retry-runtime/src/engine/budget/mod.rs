//! The retry budget.

mod balance;
mod config;
mod guard;
mod handle;
mod history;
mod lane;
mod registry;

pub use config::BudgetConfig;
pub use guard::BudgetGuard;
pub use handle::Budget;
