//! The options that hold values. Literals go in a `static`; expressions are evaluated once, as the function starts.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;
use syn::Expr;

use super::{Expansion, code};
use crate::Build;
use crate::options::{Hedge, Jitter, Kind, Nested, OPTIONS, Value};
use crate::side_by_side::progresses_item_by_item;
use crate::tokens::ends;

impl Expansion<'_> {
    /// `static __RETRY_SITE: Site = Site::new(NAME, POLICY);`
    pub(super) fn site(&self) -> TokenStream {
        let Self { runtime, private, options, .. } = self;
        let policy = options.has_literal_policy().then(|| self.literal_policy());
        let implied = self.implied_policy();
        let policy = match code!(#policy #implied) {
            changes if changes.is_empty() => code!(#private::None),
            changes => code!(#private::Some(#runtime::Policy::new() #changes)),
        };
        let (helper, new) = match (&options.name, &self.operation.name) {
            (Some(_), _) if options.computed_name().is_some() => (None, code!(new("", #policy))),
            (Some(name), _) => (None, code!(new(#name, #policy))),
            (None, Some(function)) => {
                let suffix = format!("::{function}");
                (None, code!(new(::core::concat!(::core::module_path!(), #suffix), #policy)))
            }
            (None, None) => (
                Some(code!(
                    fn __retry_here() -> &'static str {
                        ::core::any::type_name_of_val(&__retry_here)
                    }
                )),
                code!(in_function(::core::module_path!(), __retry_here, #policy)),
            ),
        };
        let settings = [
            options.clamps_long_hint.map(|clamps| code!(.long_hint(#clamps))),
            if let Some(Value::Literal(attempts)) = options.warn_after {
                Some(code!(.warn_after(#attempts)))
            } else {
                None
            },
            (options.is_worker == Some(true)).then(|| options.has("on_doubt")).map(|asks| code!(.worker(#asks))),
            options.has("until").then(|| code!(.poll())),
            options.is_endless.then(|| code!(.endless())),
            options.is_quiet.then(|| code!(.without_log())),
            options.has("fallback").then(|| code!(.with_fallback())),
        ];
        let (mut names, mut guards) = (TokenStream::new(), TokenStream::new());
        for (key, guard, name) in options.named_guards() {
            let (guard, item) = (word(guard), named_guard(key));
            names.extend(code!(, #guard = #name));
            guards.extend(code! {
                static #item: #private::NamedGuard<#runtime::#guard> = #private::NamedGuard::new(#name, #runtime::#guard::named);
            });
        }
        let entry = cfg!(feature = "catalog").then(|| code!(#runtime::__catalog!(__RETRY_SITE #names);));
        let named = options.computed_name().map(|_| code!(let __site = __RETRY_SITE.named({ __name }.0);));
        code!(#helper static __RETRY_SITE: #private::Site = #private::Site::#new #(#settings)*; #guards #entry #named)
    }

    /// Binds `__call`. This waits for the first poll, since the guards that are named depend on the sandbox.
    pub(super) fn start(&self) -> TokenStream {
        let Self { runtime, options, .. } = self;
        let site = if options.computed_name().is_some() { code!(__site) } else { code!(&__RETRY_SITE) };
        let classes = self.lend_classes();
        if !options.are_carried() && self.operation.cursor.is_none() {
            return code!(let mut __call = #runtime::call::Call::plain(#site); #classes);
        }
        // With the look-ups first, the optimizer can see that the options are empty when they are filled.
        let (mut look_ups, mut guards) = (TokenStream::new(), TokenStream::new());
        for (key, _, _) in options.named_guards() {
            let (item, method, named) = (named_guard(key), word(key), word(&format!("__{key}")));
            look_ups.extend(code!(let #named = #item.get();));
            guards.extend(code!(__options.#method(#named);));
        }
        let values =
            if self.option_values().is_some() { code!(__values) } else { code!(#runtime::call::Options::new()) };
        guards.extend(self.operation.cursor.as_ref().map(|_| code!(__outlet.attend(&mut __options);)));
        let may_be_worker = options.has("policy") && options.is_worker.is_none() && self.operation.cursor.is_none();
        let has_shutdown = options.has("shutdown");
        let warn = (may_be_worker && self.build != Build::WithoutStd)
            .then(|| code!(__call.warn_if_long_lived(#has_shutdown);));
        code! {
            #look_ups
            let mut __options = #values;
            #guards
            let mut __call = #runtime::call::Call::with(#site, &mut __options);
            #classes #warn
        }
    }

    /// It comes before anything else in the function, where `self` and the arguments have not been moved yet.
    pub(super) fn values(&self) -> TokenStream {
        let (private, values) = (&self.private, self.option_values());
        let name = self.options.computed_name().map(|name| code!(let __name = #private::Moved::<&'static str>(#name);));
        code!(#name #values)
    }

    /// `offer::<PLAIN, _>(value).taker().take(value)`, for an option that takes several types.
    fn choice(&self, plain: &TokenStream, value: &Expr, then: TokenStream) -> TokenStream {
        let (private, (span, _), value) = (&self.private, ends(value), borrowed(value));
        let offered = quote_spanned!(span=> __offered);
        code!(match #value { #offered => #private::offer::<#plain, _>(#offered).taker().take(#offered) #then })
    }

    /// An `Option<Duration>`.
    fn limit(&self, value: &Expr) -> TokenStream {
        self.choice(&code!(::core::time::Duration), value, code!(.limit()))
    }

    fn option_values(&self) -> Option<TokenStream> {
        let Self { runtime, private, options, .. } = self;
        let mut steps = Vec::new();
        if !options.has_literal_policy() {
            let start = options.policy.as_ref().map(borrowed);
            let start = start.map_or_else(|| code!(#runtime::Policy::new()), |policy| code!(#private::policy(#policy)));
            let literals = self.literal_policy();
            let set = |policy, (key, value): &(Ident, Expr)| match key.to_string().as_str() {
                "max" | "attempts" => code!(#policy.#key(#private::count(#value))),
                "factor" => code!(#policy.#key(#private::factor(#value))),
                "deadline" => {
                    let deadline = self.limit(value);
                    code!(#private::with_deadline(#policy, #deadline))
                }
                _ => code!(#policy.#key(#value)),
            };
            let policy = options.computed.iter().fold(code!(#start #literals), set);
            let implied = self.implied_policy();
            steps.push(code!(__values.policy(#policy #implied)));
        }
        steps.extend(options.key.as_ref().map(borrowed).map(|key| code!(__values.key(#key))));
        // In the table's order, whatever the order in which they were written.
        for spec in OPTIONS {
            let given = options.guards.iter().find(|(guard, _)| guard.key == spec.key);
            if let (Some((_, Value::Computed(value))), Kind::Guard(guard)) = (given, spec.kind) {
                let (method, guard) = (word(spec.key), word(guard));
                let chosen = self.choice(&code!(#runtime::#guard), value, code!(.guard()));
                steps.push(code!(if let #private::Some(__guard) = (#chosen) { __values.#method(__guard); }));
            }
        }
        steps.extend(
            options
                .timeout
                .as_ref()
                .map(|timeout| match timeout {
                    Value::Literal(timeout) => self.duration(code!(#private::Some), *timeout),
                    Value::Computed(timeout) => self.limit(timeout),
                })
                .map(|timeout| code!(__values.timeout(#timeout))),
        );
        if let Some(Value::Computed(attempts)) = &options.warn_after {
            steps.push(code!(__values.warn_after(#private::count(#attempts))));
        }
        steps.extend(options.nested.map(|nested| match nested {
            Nested::Inner => code!(__values.nested(#private::Nested::Inner)),
            Nested::Outer => code!(__values.nested(#private::Nested::Outer)),
        }));
        steps.extend(options.limiter_key.as_ref().map(borrowed).map(|key| code!(__values.limiter_key(#key))));
        steps.extend(options.cost.as_ref().map(|cost| match cost {
            Value::Literal(cost) => code!(__values.cost(#cost)),
            Value::Computed(cost) => code!(__values.cost(#private::cost(#cost))),
        }));
        steps.extend(options.hedge.as_ref().map(|hedge| {
            let delay = match hedge {
                Value::Literal(Hedge::Quantile(quantile)) => return code!(__values.hedge_at_quantile(#quantile)),
                Value::Literal(Hedge::Delay(delay)) => self.duration(code!(#private::Some), *delay),
                Value::Computed(delay) => self.limit(delay),
            };
            code!(__values.hedge(#delay))
        }));
        steps.extend(options.priority.as_ref().map(|priority| code!(__values.priority(#priority))));
        steps.extend(options.seed.as_ref().map(|seed| code!(__values.seed(#seed))));
        steps.extend(options.idempotent.as_ref().map(|is_so| code!(__values.idempotent(#is_so))));
        steps.extend(options.is_transaction.then(|| code!(__values.transaction())));
        let is_item_by_item = options.has("attempt") && progresses_item_by_item(self.operation.body.stream());
        steps.extend(is_item_by_item.then(|| code!(__values.progress_item_by_item())));
        let shares_ledger = ["attempt", "restore", "transaction"].iter().any(|key| options.has(key));
        steps.extend(shares_ledger.then(|| code!(__values.share_ledger())));
        (!steps.is_empty())
            .then(|| code!(let __values = { let mut __values = #runtime::call::Options::new(); #(#steps;)* __values };))
    }

    /// What other options make of the policy, once all that is written has been set.
    fn implied_policy(&self) -> TokenStream {
        let long_lived = self.options.is_long_lived().then(|| code!(.__long_lived()));
        let own_backoff = self.options.own_backoff.as_ref().map(|_| code!(.__with_own_backoff()));
        let polling = self.options.has("until").then(|| code!(.__polling()));
        code!(#long_lived #polling #own_backoff)
    }

    /// `.max(3).base(…)`, and so on.
    fn literal_policy(&self) -> TokenStream {
        let Self { runtime, options, .. } = self;
        let given = &options.literals;
        let variant = |value: &dyn std::fmt::Debug| word(&format!("{value:?}"));
        let others = [
            given.max.map(|max| code!(.max(#max))),
            given.is_forever.then(|| code!(.forever())),
            given.attempts.map(|attempts| code!(.attempts(#attempts))),
            given.factor.map(|factor| code!(.factor(#factor))),
            given.backoff.map(|backoff| variant(&backoff)).map(|backoff| code!(.backoff(#runtime::Backoff::#backoff))),
            given.jitter.map(|jitter| match jitter {
                Jitter::Spread(below, above) => code!(.jitter(#runtime::Jitter::spread(#below, #above))),
                named => {
                    let named = variant(&named);
                    code!(.jitter(#runtime::Jitter::#named))
                }
            }),
        ];
        let duration = |key, duration: Option<Duration>| {
            let method = word(key);
            Some(self.duration(code!(.#method), duration?))
        };
        let durations = [
            duration("base", given.base),
            duration("cap", given.cap),
            duration("deadline", given.deadline),
            duration("max_hint", given.max_hint),
            duration("reset_after", given.reset_after),
        ];
        code!(#(#others)* #(#durations)*)
    }

    fn duration(&self, method: TokenStream, duration: Duration) -> TokenStream {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        code!(#method(::core::time::Duration::from_nanos(#nanos)))
    }
}

/// The `static` for the guard that this option names with a literal.
fn named_guard(key: &str) -> Ident {
    word(&format!("__RETRY_{}", key.to_ascii_uppercase()))
}

fn word(text: &str) -> Ident {
    Ident::new(text, Span::mixed_site())
}

/// `&(expr)`, with a wrong type reported at `expr`.
fn borrowed(expr: &Expr) -> TokenStream {
    let (first, last) = ends(expr);
    let (borrow, value) = (quote_spanned!(first=> &), quote_spanned!(last=> (#expr)));
    code!(#borrow #value)
}
