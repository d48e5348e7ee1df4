use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use crate::layer::Rules;

/// A program has few layers, unless it makes them from its input.
const MOST_KEPT: usize = 64;

/// The rules of a service. Each request takes a clone, and a count of references would be a word that all threads write.
#[derive(Clone)]
pub(crate) enum SharedRules {
    Kept(&'static Rules),
    Counted(Arc<Rules>),
}

impl SharedRules {
    /// Rules that are only a name and a policy are kept for good, once each.
    pub(crate) fn new(rules: &Arc<Rules>) -> Self {
        static KEPT: Mutex<Vec<&Rules>> = Mutex::new(Vec::new());
        if rules.has_only_policy() {
            let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(same) = kept.iter().find(|kept| kept.name == rules.name && kept.policy == rules.policy) {
                return Self::Kept(same);
            }
            if kept.len() < MOST_KEPT {
                let new = Box::leak(Box::new(Rules::clone(rules)));
                kept.push(new);
                return Self::Kept(new);
            }
        }
        Self::Counted(rules.clone())
    }
}

impl Deref for SharedRules {
    type Target = Rules;

    #[inline]
    fn deref(&self) -> &Rules {
        match self {
            Self::Kept(rules) => rules,
            Self::Counted(rules) => rules,
        }
    }
}
