//! A budget as one call meets it.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use super::handle::Budget;
use crate::engine::events::EventRef;
use crate::engine::failure::{Diagnosis, Failure};
use crate::engine::guard::{Admission, Guard, Obstacle, Turn};
use crate::engine::policy::Reason;

/// Marks a call that has paid for a retry since its last good answer. The count in a receipt never
/// reaches this bit.
const HAS_PAID: u64 = 1 << 31;

#[derive(Clone, Copy)]
pub struct BudgetGuard<'a> {
    budget: &'a Budget,
    /// Says when the call was counted, and may have [`HAS_PAID`] added.
    receipt: u64,
}

impl<'a> BudgetGuard<'a> {
    #[inline(always)]
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, receipt: 0 }
    }

    #[cold]
    fn withdraw(&mut self) -> bool {
        let shared = &self.budget.0;
        let receipt = shared.balance.confirm(self.receipt & !HAS_PAID);
        self.receipt = receipt | self.receipt & HAS_PAID;
        let granted = shared.balance.withdraw(receipt);
        EventRef::Budget {
            name: &shared.name,
            granted,
        }
        .publish();
        granted
    }
}

impl Guard for BudgetGuard<'_> {
    /// A retry has paid when it was decided on, and a hedge pays here.
    #[inline(always)]
    fn admit(&mut self, admission: &mut Admission) -> Result<(), Obstacle> {
        match admission.turn() {
            Turn::First => self.receipt = self.budget.0.balance.deposit(),
            Turn::Hedge if !self.withdraw() => return Err(Obstacle::NotFree(Reason::Budget)),
            Turn::Hedge | Turn::Retry => {}
        }
        Ok(())
    }

    /// A retry is free if it adds no load to a service that is in trouble.
    fn pay_for_retry(&mut self, failure: &Failure) -> bool {
        let is_free = failure.has_progressed
            || failure.is_conflict()
            || matches!(
                failure.diagnosis,
                Diagnosis::Ignored | Diagnosis::RateLimited { has_queue: true }
            );
        if is_free {
            return true;
        }
        self.receipt &= !HAS_PAID;
        let has_paid = self.withdraw();
        if has_paid {
            self.receipt |= HAS_PAID;
        }
        has_paid
    }

    #[inline(always)]
    fn succeeded(&mut self) {
        if self.receipt & HAS_PAID != 0 {
            self.receipt &= !HAS_PAID;
            self.budget.0.balance.count_saved_call();
        }
    }

    fn another(&self) -> Self {
        *self
    }
}
