//! Every option: how its value is read, and what it goes with.

pub(crate) struct Spec {
    pub(crate) key: &'static str,
    /// For messages.
    pub(crate) example: &'static str,
    pub(crate) kind: Kind,
    /// Whether the call needs the guard `TimeLimits` for it.
    pub(crate) is_timed: bool,
    /// Another option that it is useless without, and what to say if that is missing.
    pub(crate) requires: Option<(&'static str, &'static str)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A part of the policy, whose literal is a number, a word or a duration.
    PolicyNumber,
    PolicyWord,
    PolicyDuration,
    /// A closure with these parameters, or a function.
    Hook(&'static str),
    /// A name, or a handle of this type.
    Guard(&'static str),
    /// It has a field of its own.
    Special,
}

const fn option(key: &'static str, example: &'static str, kind: Kind) -> Spec {
    Spec {
        key,
        example,
        kind,
        is_timed: false,
        requires: None,
    }
}

const fn hook(key: &'static str, example: &'static str, parameters: &'static str) -> Spec {
    option(key, example, Kind::Hook(parameters))
}

impl Spec {
    const fn timed(mut self) -> Self {
        self.is_timed = true;
        self
    }

    const fn requires(mut self, key: &'static str, fix: &'static str) -> Self {
        self.requires = Some((key, fix));
        self
    }
}

pub(crate) const OPTIONS: &[Spec] = &[
    option("max", "max = 3", Kind::PolicyNumber),
    option("attempts", "attempts = 4", Kind::PolicyNumber),
    option("base", "base = \"500ms\"", Kind::PolicyDuration),
    option("cap", "cap = \"30s\"", Kind::PolicyDuration),
    option("backoff", "backoff = \"linear\"", Kind::PolicyWord),
    option("factor", "factor = 2", Kind::PolicyNumber),
    option("jitter", "jitter = \"full\"", Kind::PolicyWord),
    option("deadline", "deadline = \"10s\"", Kind::PolicyDuration).timed(),
    option("timeout", "timeout = \"2s\"", Kind::Special).timed(),
    option("policy", "policy = DB_POLICY", Kind::Special).timed(),
    option("on", "on = Transient", Kind::Special),
    option("except", "except = DbError::NotFound", Kind::Special),
    hook("when", "when = |error| error.is_busy()", "|error|"),
    hook("until", "until = |job| job.is_done()", "|value|"),
    hook(
        "until_error",
        "until_error = |last| JobError::Unfinished(last)",
        "|last|",
    )
    .requires(
        "until",
        "`until_error` is for a poll; add `until = |value| …`",
    ),
    option("max_hint", "max_hint = \"2m\"", Kind::PolicyDuration),
    option("breaker", "breaker = \"db\"", Kind::Guard("Breaker")),
    option("key", "key = host", Kind::Special).requires(
        "breaker",
        "`key` gives each value its own breaker state; add `breaker = \"name\"`",
    ),
    option("budget", "budget = \"db\"", Kind::Guard("Budget")),
    hook(
        "open_error",
        "open_error = |open| DbError::Unavailable",
        "|open|",
    )
    .requires(
        "breaker",
        "`open_error` needs a breaker; add `breaker = \"name\"`",
    ),
    hook(
        "timeout_error",
        "timeout_error = |timed_out| DbError::Timeout",
        "|timed_out|",
    )
    .requires(
        "timeout",
        "`timeout_error` needs a timeout; add `timeout = \"2s\"`",
    ),
    hook(
        "chaos_error",
        "chaos_error = |fault| DbError::Unavailable",
        "|fault|",
    ),
    hook("fallback", "fallback = |error| Ok(Vec::new())", "|error|"),
    hook(
        "map_err",
        "map_err = |error, info| error.context(info.reason())",
        "|error, info|",
    ),
    hook("on_doubt", "on_doubt = |error| look_up(order)", "|error|"),
    option("idempotent", "idempotent = true", Kind::Special),
    hook(
        "on_retry",
        "on_retry = |error, info| eprintln!(\"{error}\")",
        "|error, info|",
    ),
    option("attempt", "attempt = attempt", Kind::Special),
    option("clone", "clone(request)", Kind::Special),
    option("keep", "keep(offset)", Kind::Special),
    option("restore", "restore(file)", Kind::Special),
    option(
        "transaction",
        "transaction(tx = pool.begin().await?)",
        Kind::Special,
    ),
    option("nested", "nested = \"outer\"", Kind::Special),
    option("name", "name = \"orders::save\"", Kind::Special),
    option("crate", "crate = my_facade::retry_runtime", Kind::Special),
    option("reset_after", "reset_after = \"1m\"", Kind::PolicyDuration).timed(),
    option("long_hint", "long_hint = \"clamp\"", Kind::Special),
    hook(
        "retry_ok",
        "retry_ok = |response| response.status() == 503",
        "|value|",
    ),
    option("shutdown", "shutdown = token.cancelled()", Kind::Special),
    hook("shutdown_error", "shutdown_error = || Error::Stopped", "||").requires(
        "shutdown",
        "`shutdown_error` needs a signal; add `shutdown = token.cancelled()`",
    ),
    option("warn_after", "warn_after = 3", Kind::Special),
    option("log", "log = false", Kind::Special),
    option("limiter", "limiter = \"api\"", Kind::Guard("Limiter")),
    option("limiter_key", "limiter_key = host", Kind::Special).requires(
        "limiter",
        "`limiter_key` gives each value its own limit; add `limiter = \"name\"`",
    ),
    option("cost", "cost = tokens", Kind::Special).requires(
        "limiter",
        "`cost` counts towards a limiter's `cost_rate`; add `limiter = \"name\"`",
    ),
    option("priority", "priority = 1", Kind::Special),
    hook(
        "limiter_error",
        "limiter_error = |refusal| ApiError::Busy",
        "|refusal|",
    )
    .requires(
        "limiter",
        "`limiter_error` needs a limiter; add `limiter = \"name\"`",
    ),
    option("hedge", "hedge = \"50ms\"", Kind::Special),
    hook("sleep", "sleep = |wait| my_timer(wait)", "|wait|"),
    option("seed", "seed = device_id", Kind::Special),
    option("worker", "worker = true", Kind::Special).timed(),
    option("endless", "endless = true", Kind::Special).timed(),
];

/// The options that need no clock, lock or allocator.
pub(crate) const WITHOUT_STD: &str = "max attempts base cap backoff factor jitter policy max_hint \
                                      long_hint on except when until until_error on_retry \
                                      fallback map_err idempotent clone keep sleep seed crate";
