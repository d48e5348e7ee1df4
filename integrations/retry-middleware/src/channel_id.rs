//! What the guards go by when a request has no host, since a tonic channel adds its host beneath
//! the layer and does not show it.
//!
//! Each service that a layer makes has a number of its own. A program that wraps its channel anew
//! for each request would so start with a fresh breaker and a fresh limit every time. Therefore,
//! once a service has been dropped after a single request, the first requests of later services
//! share one number.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

const SHARED_NUMBER: u64 = 0;

thread_local! {
    /// The names of the layers that are used in that way. Each thread learns them by itself, which
    /// takes no lock and keeps parallel tests apart.
    static WRAPPED_FOR_EACH_REQUEST: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
}

/// A service shares it with its clones.
pub(crate) struct ChannelId {
    layer: &'static str,
    number: u64,
    is_used: AtomicBool,
    is_reused: AtomicBool,
}

impl ChannelId {
    pub(crate) fn new(layer: &'static str) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(SHARED_NUMBER + 1);
        Self {
            layer,
            number: NEXT.fetch_add(1, Relaxed),
            is_used: AtomicBool::new(false),
            is_reused: AtomicBool::new(false),
        }
    }

    pub(crate) fn number_for_next_request(&self) -> u64 {
        if self.is_reused.load(Relaxed) {
            return self.number;
        }
        if self.is_used.swap(true, Relaxed) {
            self.is_reused.store(true, Relaxed);
            return self.number;
        }
        match WRAPPED_FOR_EACH_REQUEST.try_with(|layers| layers.borrow().contains(&self.layer)) {
            Ok(true) => SHARED_NUMBER,
            _ => self.number,
        }
    }
}

impl Drop for ChannelId {
    fn drop(&mut self) {
        if *self.is_used.get_mut() && !*self.is_reused.get_mut() {
            let _ = WRAPPED_FOR_EACH_REQUEST.try_with(|layers| {
                let mut layers = layers.borrow_mut();
                if !layers.contains(&self.layer) {
                    layers.push(self.layer);
                }
            });
        }
    }
}
