//! The limiter that takes another's place in a simulation which spares the guards.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::config::LimiterConfig;
use super::handle::Limiter;
use super::rate::Rates;
use crate::engine::sync::lock;
use crate::engine::time::simulation;

/// By the address of the original, which is kept so that no other limiter gets that address.
#[derive(Default)]
struct StandIns(Mutex<HashMap<usize, (Limiter, Limiter)>>);

impl Limiter {
    /// It has no rates and no pause. It keeps the concurrency, on which a result may depend.
    #[inline]
    pub(super) fn stand_in(&self) -> Option<Self> {
        let simulation = simulation::current().filter(|it| it.spares_guards())?;
        Some(simulation.tables().get_or_init(StandIns::default).of(self))
    }
}

impl StandIns {
    #[cold]
    fn of(&self, original: &Limiter) -> Limiter {
        let config = LimiterConfig {
            rates: Rates::NONE,
            cost_rates: Rates::NONE,
            ..original.lock().config
        };
        let create = || (original.clone(), Limiter::new(original.name(), config));
        let address = Arc::as_ptr(&original.0).addr();
        lock(&self.0)
            .entry(address)
            .or_insert_with(create)
            .1
            .clone()
    }
}
