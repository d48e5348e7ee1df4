use core::fmt;

macro_rules! reasons {
    ($($(#[$doc:meta])* $reason:ident = $text:literal,)*) => {
        /// Why a call ended. It displays as in logs and metrics.
        ///
        /// ```
        /// assert_eq!(retry_runtime::Reason::HintTooLong.to_string(), "hint_too_long");
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
        #[non_exhaustive]
        pub enum Reason {
            $($(#[$doc])* $reason,)*
        }

        impl Reason {
            /// In the order of their discriminants.
            pub(crate) const ALL: [Self; [$($text),*].len()] = [$(Self::$reason),*];

            pub(crate) fn as_str(self) -> &'static str {
                [$($text),*][self as usize]
            }
        }
    };
}

reasons! {
    /// An attempt succeeded.
    Success = "success",
    /// The error is not one to retry.
    Permanent = "permanent",
    /// The attempts are used up.
    Exhausted = "exhausted",
    /// Retrying is another layer's job: see the option `nested`.
    Nested = "nested",
    /// The breaker was open after the attempt failed.
    BreakerOpen = "breaker_open",
    /// The server asked for a wait longer than `max_hint`.
    HintTooLong = "hint_too_long",
    /// The next wait would end after the deadline.
    Deadline = "deadline",
    /// The budget refused the retry.
    Budget = "budget",
    /// The breaker refused an attempt.
    Rejected = "rejected",
    /// The future was dropped.
    Cancelled = "cancelled",
    /// The body or a hook panicked.
    Panicked = "panicked",
    /// Something in the attempt may have taken effect, such as a commit whose reply was lost.
    InDoubt = "in_doubt",
    /// The signal of the option `shutdown` was set.
    Shutdown = "shutdown",
    /// The limiter refused an attempt.
    Limited = "limited",
    /// The attempt failed after something in it had taken effect, which a retry would repeat.
    Committed = "committed",
    /// The attempt may not be made again: a call inside it would draw another idempotency key, or
    /// it sent a request that cannot be repeated, such as one with a streamed body.
    NotRepeatable = "not_repeatable",
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Reason {
    /// Whether a guard has kept an attempt from starting.
    #[cfg(feature = "std")]
    pub(crate) fn is_refusal(self) -> bool {
        matches!(self, Self::Rejected | Self::Limited)
    }

    /// Whether a call that ended so gave up on an error that could pass, so that `fallback` runs.
    pub(crate) fn is_giving_up(self) -> bool {
        !matches!(
            self,
            Self::Success
                | Self::Permanent
                | Self::InDoubt
                | Self::Committed
                | Self::Shutdown
                | Self::Cancelled
                | Self::Panicked
        )
    }
}
