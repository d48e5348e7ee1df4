//! What is constant about one annotated function. The macro puts it in a `static`.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::sync::OnceLock;

use super::attachments::Attachments;
use super::policy::Policy;
use super::sync::ByName;

/// The compiler checks every field of every function's site, so what only some functions need is
/// attached on first use.
pub struct Site {
    name: Name,
    /// `None` for the default.
    policy: Option<Policy>,
    /// The option `long_hint`, if it is set.
    pub(crate) clamps_long_hint: Option<bool>,
    pub(crate) warn_after: Option<u32>,
    pub(crate) lifetime: Lifetime,
    /// Whether the function has `until`.
    pub(crate) is_poll: bool,
    /// Whether it has `on_doubt`. This is only recorded for a worker.
    pub(crate) has_on_doubt: bool,
    pub(crate) has_fallback: bool,
    pub(crate) is_logged: bool,
    pub(crate) attachments: Attachments,
}

enum Name {
    Given(&'static str),
    /// A block is named after the function around it, which the path of an item inside it tells.
    Enclosing {
        module: &'static str,
        item: fn() -> &'static str,
        found: OnceLock<String>,
    },
}

/// What the attempts of a function are to each other.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lifetime {
    /// Each repeats the one before.
    OneJob,
    /// `worker = true`: each does new work.
    Worker,
    /// `endless = true`: each opens a source that is meant to last.
    EndlessStream,
}

impl Site {
    pub const fn new(name: &'static str, policy: Option<Policy>) -> Self {
        Self::with(Name::Given(name), policy)
    }

    /// `item` gives the path of an item inside the function.
    pub const fn in_function(
        module: &'static str,
        item: fn() -> &'static str,
        policy: Option<Policy>,
    ) -> Self {
        Self::with(
            Name::Enclosing {
                module,
                item,
                found: const { OnceLock::new() },
            },
            policy,
        )
    }

    const fn with(name: Name, policy: Option<Policy>) -> Self {
        Self {
            name,
            policy,
            clamps_long_hint: None,
            warn_after: None,
            lifetime: Lifetime::OneJob,
            is_poll: false,
            has_on_doubt: false,
            has_fallback: false,
            is_logged: true,
            attachments: const { Attachments::new() },
        }
    }

    pub const fn long_hint(mut self, clamps: bool) -> Self {
        self.clamps_long_hint = Some(clamps);
        self
    }

    pub const fn warn_after(mut self, attempts: u32) -> Self {
        self.warn_after = Some(attempts);
        self
    }

    pub const fn worker(mut self, has_on_doubt: bool) -> Self {
        self.has_on_doubt = has_on_doubt;
        self.lifetime = Lifetime::Worker;
        self
    }

    pub const fn poll(mut self) -> Self {
        self.is_poll = true;
        self
    }

    pub const fn endless(mut self) -> Self {
        self.lifetime = Lifetime::EndlessStream;
        self
    }

    pub const fn with_fallback(mut self) -> Self {
        self.has_fallback = true;
        self
    }

    pub const fn without_log(mut self) -> Self {
        self.is_logged = false;
        self
    }

    pub(crate) fn name(&'static self) -> &'static str {
        match &self.name {
            Name::Given(name) => name,
            Name::Enclosing {
                module,
                item,
                found,
            } => found.get_or_init(|| {
                let mut parts = item().rsplit(':').skip(1);
                let function = parts.find(|part| !part.is_empty() && !part.starts_with('{'));
                format!(
                    "{module}::{}",
                    function.unwrap_or_default().trim_start_matches("r#")
                )
            }),
        }
    }

    /// The policy of the attribute's literals.
    #[inline]
    pub(crate) fn policy(&self) -> &Policy {
        self.policy.as_ref().unwrap_or(const { &Policy::new() })
    }

    /// This site under a name that is only known at run time. It is made once for each name, and
    /// lasts as long as that does.
    pub(crate) fn renamed(
        &'static self,
        name: &'static str,
        if_new: impl FnOnce(),
    ) -> &'static Self {
        let copies: &ByName<&'static Site> = self.attachments.get_or_init(ByName::new);
        copies.get_or_create(name, || {
            if_new();
            Box::leak(Box::new(Self {
                name: Name::Given(name),
                attachments: Attachments::new(),
                ..*self
            }))
        })
    }
}
