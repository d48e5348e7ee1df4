//! Starts the call, with a guard for each option that needs one.

use proc_macro2::TokenStream;

use super::site::named_guard;
use super::{Expansion, code, word};
use crate::build::Build;
use crate::options::{Nested, Value};
use crate::side_by_side::progresses_item_by_item;

impl Expansion<'_> {
    /// Binds `__call`, and before it the locals that its guards and its body borrow. This waits for
    /// the first poll, since the guards that are named depend on the sandbox.
    ///
    /// ```text
    /// let __state;
    /// let mut __call = {
    ///     __state = AttemptState::new(false);
    ///     Call::new(&__RETRY_SITE, (&__state, (TimeLimits::new(POLICY, TIMEOUT), ())))
    /// };
    /// ```
    ///
    /// The block keeps all that is only needed at the start out of the function's future.
    pub(super) fn start(&self) -> TokenStream {
        let private = &self.private;
        let (locals, values): (Vec<_>, Vec<_>) = self.borrowed_locals().into_iter().unzip();
        let guards = self.guards().into_iter().flatten();
        let guards = guards.rfold(code!(()), |rest, guard| code!((#guard, #rest)));
        let (faults, unpack, policy) = (
            self.prepare_faults(),
            self.unpack_values(),
            self.bind_literal_policy(),
        );
        let set_up = self.set_up();
        // With the look-ups first, the optimizer builds the guards where they stay.
        let handles = ["breaker", "budget"].map(|key| self.borrow_handle(key));
        code! {
            #faults
            #(let mut #locals;)*
            let mut __call = {
                #unpack #policy
                #(#locals = #values;)*
                #(#handles)*
                let mut __call = #private::Call::new(&__RETRY_SITE, #guards);
                #set_up
                __call
            };
        }
    }

    /// Each guard that the function may have, in the order in which an attempt passes them. Those
    /// that tell the others something come first.
    fn guards(&self) -> [Option<TokenStream>; 11] {
        let Self {
            private, options, ..
        } = self;
        let key = self.if_given("key");
        let breaker = |handle| code!(#private::BreakerGuard::new(#handle, #key));
        let limiter = |keyed| code!(#private::LimiterGuard::new(#keyed, &__policy));
        [
            self.has_computed().then(|| code!(&__computed)),
            self.has_attempt_state().then(|| code!(&__state)),
            self.operation
                .cursor
                .as_ref()
                .map(|_| code!(__outlet.consumer())),
            self.classes(),
            self.nesting(),
            options
                .priority
                .as_ref()
                .map(|_| code!(#private::Priority(__priority))),
            self.times(),
            self.with_handle("breaker", breaker),
            self.with_keyed_limiter(limiter),
            self.with_handle(
                "budget",
                |handle| code!(#private::BudgetGuard::new(#handle)),
            ),
            self.chaos_guard(),
        ]
    }

    /// The names and the values of what has to outlive the call.
    fn borrowed_locals(&self) -> Vec<(TokenStream, TokenStream)> {
        let Self {
            private, options, ..
        } = self;
        let site = if options.computed_name().is_some() {
            code!(__site)
        } else {
            code!(&__RETRY_SITE)
        };
        let (limiter_key, cost) = (self.if_given("limiter_key"), self.cost());
        let keyed =
            |handle| code!(#private::KeyedLimiter::new(#handle, #limiter_key, #cost, #site));
        let hedger = self
            .hedge_after()
            .map(|after| code!(#private::Hedger::start(#after, #site)));
        let locals = [
            (
                code!(__computed),
                self.has_computed().then(|| self.computed()),
            ),
            (
                code!(__state),
                self.has_attempt_state().then(|| self.attempt_state()),
            ),
            (code!(__own_breaker), self.kept_handle("breaker")),
            (code!(__own_limiter), self.keyed_limiter(keyed)),
            (code!(__own_budget), self.kept_handle("budget")),
            (code!(__hedger), hedger),
        ];
        locals
            .into_iter()
            .filter_map(|(local, value)| Some((local, value?)))
            .collect()
    }

    /// What the call is told before its first attempt.
    fn set_up(&self) -> Option<TokenStream> {
        let Self {
            options, operation, ..
        } = self;
        let may_be_worker =
            options.has("policy") && options.is_worker.is_none() && operation.cursor.is_none();
        let has_shutdown = options.has("shutdown");
        let steps = [
            options
                .computed_name()
                .map(|_| code!(__call.rename(__site);)),
            options
                .idempotent
                .as_ref()
                .map(|_| code!(__call.set_idempotent(__idempotent);)),
            self.shares_ledger()
                .then(|| code!(__call.share_ledger_with(&__state);)),
            may_be_worker.then(|| code!(__call.warn_if_long_lived(&__policy, #has_shutdown);)),
        ];
        (self.build != Build::WithoutStd).then(|| code!(#(#steps)*))
    }

    /// Whether the breaker, the budget or the limiter of this key is named by a literal. If not,
    /// its handle is an `Option`, and so is all that is made of that.
    fn is_named(&self, key: &str) -> Option<bool> {
        let (_, value) = self
            .options
            .guards
            .iter()
            .find(|(spec, _)| spec.key == key)?;
        Some(matches!(value, Value::Literal(_)))
    }

    /// What the call keeps of a breaker or a budget. A named one is only kept in a sandbox.
    fn kept_handle(&self, key: &str) -> Option<TokenStream> {
        let (private, given) = (&self.private, word(&format!("__{key}")));
        Some(if self.is_named(key)? {
            code!(#private::Room::EMPTY)
        } else {
            code!(#given)
        })
    }

    /// Binds `__breaker` or `__budget` anew, to a reference.
    fn borrow_handle(&self, key: &str) -> Option<TokenStream> {
        let (item, kept) = (named_guard(key), word(&format!("__own_{key}")));
        let borrowed = if self.is_named(key)? {
            code!(#item.borrow(&mut #kept))
        } else {
            code!(#kept.as_deref())
        };
        let handle = word(&format!("__{key}"));
        Some(code!(let #handle = #borrowed;))
    }

    /// `make` gets that reference.
    fn with_handle(
        &self,
        key: &str,
        make: impl Fn(TokenStream) -> TokenStream,
    ) -> Option<TokenStream> {
        let handle = word(&format!("__{key}"));
        let made = make(code!(#handle));
        Some(if self.is_named(key)? {
            made
        } else {
            code!(#handle.map(|#handle| #made))
        })
    }

    /// `make` gets the limiter's handle.
    fn keyed_limiter(&self, make: impl Fn(TokenStream) -> TokenStream) -> Option<TokenStream> {
        let item = named_guard("limiter");
        if self.is_named("limiter")? {
            return Some(make(code!(#item.get())));
        }
        let made = make(code!(__handle));
        Some(code!(__limiter.map(|__handle| #made)))
    }

    /// `make` gets a reference to the call's `KeyedLimiter`.
    fn with_keyed_limiter(&self, make: impl Fn(TokenStream) -> TokenStream) -> Option<TokenStream> {
        if self.is_named("limiter")? {
            return Some(make(code!(&__own_limiter)));
        }
        let made = make(code!(__keyed));
        Some(code!(__own_limiter.as_ref().map(|__keyed| #made)))
    }

    /// The `Attempt` that has been admitted.
    pub(super) fn attempt(&self) -> TokenStream {
        let private = &self.private;
        let meter = self.with_keyed_limiter(|keyed| code!((#keyed).meter()));
        let meter = meter.map_or_else(
            || code!(#private::None),
            |meter| code!(::core::convert::From::from(#meter)),
        );
        code!(__call.attempt(&__state, #meter))
    }

    /// `Some` of the option's value, or `None` if the function does not have that.
    fn if_given(&self, key: &str) -> TokenStream {
        let (private, local) = (&self.private, word(&format!("__{key}")));
        if self.options.has(key) {
            code!(#private::Some(#local))
        } else {
            code!(#private::None)
        }
    }

    fn cost(&self) -> TokenStream {
        match &self.options.cost {
            Some(Value::Literal(cost)) => code!(#cost),
            Some(Value::Computed(_)) => code!(__cost),
            None => code!(1),
        }
    }

    /// Some options have to know of an inherited deadline, even in a function without limits.
    fn times(&self) -> Option<TokenStream> {
        let (private, timeout) = (&self.private, self.timeout());
        if self.has_time_limits() {
            return Some(code!(#private::TimeLimits::new(&__policy, #timeout)));
        }
        let is_needed = ["attempt", "breaker", "limiter"]
            .iter()
            .any(|key| self.options.has(key));
        is_needed.then(|| code!(#private::Times::UNLIMITED))
    }

    fn has_time_limits(&self) -> bool {
        self.options.are_timed() && self.build != Build::WithoutStd
    }

    /// The guards get a constant, since the optimizer cannot see into the site.
    fn bind_literal_policy(&self) -> Option<TokenStream> {
        (self.options.has_literal_policy()
            && (self.has_time_limits() || self.options.has("limiter")))
        .then(|| {
            let (runtime, changes) = (&self.runtime, self.policy_of_site());
            code!(let __policy = const { #runtime::Policy::new() #changes };)
        })
    }

    fn has_computed(&self) -> bool {
        let options = self.options;
        !options.has_literal_policy() || options.has("seed") || self.has_computed_warn_after()
    }

    fn has_computed_warn_after(&self) -> bool {
        matches!(self.options.warn_after, Some(Value::Computed(_)))
    }

    fn computed(&self) -> TokenStream {
        let private = &self.private;
        let some_if = |is_so, local| {
            if is_so {
                code!(#private::Some(#local))
            } else {
                code!(#private::None)
            }
        };
        let policy = some_if(!self.options.has_literal_policy(), code!(__policy));
        let warn_after = some_if(self.has_computed_warn_after(), code!(__warn_after));
        let seed = self.if_given("seed");
        code!(#private::Computed { policy: #policy, seed: #seed, warn_after: #warn_after })
    }

    /// Whether the body, or `restore`, has to reach the call's commits.
    fn shares_ledger(&self) -> bool {
        ["attempt", "restore", "transaction"]
            .iter()
            .any(|key| self.options.has(key))
    }

    /// A stream notes its progress there.
    fn has_attempt_state(&self) -> bool {
        self.shares_ledger() || self.operation.cursor.is_some()
    }

    fn attempt_state(&self) -> TokenStream {
        let Self {
            private,
            options,
            operation,
            ..
        } = self;
        if !self.shares_ledger() {
            return code!(<#private::AttemptState as ::core::default::Default>::default());
        }
        let is_idempotent = if options.has("idempotent") {
            code!(__idempotent)
        } else {
            code!(false)
        };
        let is_item_by_item =
            options.has("attempt") && progresses_item_by_item(operation.body.stream());
        let progress = is_item_by_item.then(|| code!(.progressing_item_by_item()));
        code!(#private::AttemptState::new(#is_idempotent) #progress)
    }

    fn nesting(&self) -> Option<TokenStream> {
        let private = &self.private;
        let nesting = match self.options.nested {
            _ if self.options.is_transaction => match self.classes() {
                Some(classes) => code!(Transaction(#classes.reader())),
                None => code!(Transaction(|_| #private::None)),
            },
            nested => match nested? {
                Nested::Inner => code!(Inner),
                Nested::Outer => code!(Outer),
            },
        };
        Some(code!(#private::Nesting::#nesting))
    }
}
