//! When hedging stops for a while, because it is adding load and gaining nothing.
//!
//! A rest is counted in attempts, so it suits any rate of calls.

/// The rest after a service has said that it is full.
const AFTER_OVERLOAD: u32 = 50;
/// So many hedges that lose in a row show that they wait in the same queue as the first attempts.
const LOSSES_IN_A_ROW: u32 = 5;
/// The rest after such a run. It doubles with each further run, until a hedge wins.
const FIRST_AFTER_LOSSES: u32 = 25;
const LONGEST_AFTER_LOSSES: u32 = 400;

#[derive(Default)]
pub(super) struct Rest {
    attempts_left: u32,
    losses_in_a_row: u32,
    /// The length of the latest rest after losses, or 0 if a hedge has won since.
    latest_after_losses: u32,
}

impl Rest {
    pub(super) fn is_over(&self) -> bool {
        self.attempts_left == 0
    }

    pub(super) fn count_attempt(&mut self) {
        self.attempts_left = self.attempts_left.saturating_sub(1);
    }

    pub(super) fn note_overload(&mut self) {
        self.last_at_least(AFTER_OVERLOAD);
    }

    pub(super) fn note_win(&mut self) {
        self.losses_in_a_row = 0;
        self.latest_after_losses = 0;
    }

    pub(super) fn note_loss(&mut self) {
        self.losses_in_a_row += 1;
        if self.losses_in_a_row == LOSSES_IN_A_ROW {
            self.losses_in_a_row = 0;
            self.latest_after_losses =
                (2 * self.latest_after_losses).clamp(FIRST_AFTER_LOSSES, LONGEST_AFTER_LOSSES);
            self.last_at_least(self.latest_after_losses);
        }
    }

    fn last_at_least(&mut self, attempts: u32) {
        self.attempts_left = self.attempts_left.max(attempts);
    }
}
