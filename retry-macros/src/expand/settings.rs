//! The options that hold values. Literals go in a `static`; expressions are evaluated once, as the function starts.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;
use syn::Expr;

use super::{Expansion, code};
use crate::options::{Jitter, Kind, Need, Nested, OPTIONS, Value};
use crate::tokens::ends;

impl Expansion<'_> {
    /// `static __RETRY_SITE: Site = Site::new(NAME, POLICY);`
    pub(super) fn site(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let policy = options.has_literal_policy().then(|| self.literal_policy());
        let own_backoff = options.own_backoff.as_ref().map(|_| code!(.__with_own_backoff()));
        let policy = match code!(#policy #own_backoff) {
            changes if changes.is_empty() => code!(#private::None),
            changes => code!(#private::Some(#private::Policy::new() #changes)),
        };
        let (helper, new) = match (&options.name, &self.operation.name) {
            (Some(_), _) if options.computed_name().is_some() => (None, code!(new("", #policy))),
            (Some(name), _) => (None, code!(new(#name, #policy))),
            (None, Some(function)) => {
                let suffix = format!("::{function}");
                (None, code!(new(#private::concat!(#private::module_path!(), #suffix), #policy)))
            }
            (None, None) => (
                Some(code!(fn __retry_here() -> &'static str { #private::type_name_of_val(&__retry_here) })),
                code!(in_function(#private::module_path!(), __retry_here, #policy)),
            ),
        };
        let settings = [
            options.clamps_long_hint.map(|clamps| code!(.long_hint(#clamps))),
            if let Some(Value::Literal(attempts)) = options.warn_after {
                Some(code!(.warn_after(#attempts)))
            } else {
                None
            },
            options.is_quiet.then(|| code!(.without_log())),
            options.has("fallback").then(|| code!(.with_fallback())),
        ];
        let (mut names, mut guards) = (TokenStream::new(), TokenStream::new());
        for (key, guard, name) in options.named_guards() {
            let (guard, item) = (word(guard), named_guard(key));
            names.extend(code!(, #guard = #name));
            guards.extend(code! {
                static #item: #private::NamedGuard<#private::#guard> = #private::NamedGuard::new(#name, #private::#guard::named);
            });
        }
        let entry = cfg!(feature = "catalog").then(|| code!(#private::catalog!(__RETRY_SITE #names);));
        let named = options.computed_name().map(|_| code!(let __site = __RETRY_SITE.named({ __name }.0);));
        code!(#helper static __RETRY_SITE: #private::Site = #private::Site::#new #(#settings)*; #guards #entry #named)
    }

    pub(super) fn site_reference(&self) -> TokenStream {
        if self.options.computed_name().is_some() { code!(__site) } else { code!(&__RETRY_SITE) }
    }

    /// What has to wait for the first poll: the guards that are named, and the deadline.
    pub(super) fn start(&self) -> Option<TokenStream> {
        let Self { private, options, .. } = self;
        // With the look-ups first, the optimizer can see that the options are empty when they are filled.
        let (mut look_ups, mut guards) = (TokenStream::new(), TokenStream::new());
        for (key, _, _) in options.named_guards() {
            let (item, method, named) = (named_guard(key), word(key), word(&format!("__{key}")));
            look_ups.extend(code!(let #named = #item.get();));
            guards.extend(code!(__options.#method(#named);));
        }
        let clocks = options.needs(Need::Clocks).then(|| code!(__options.start_clocks(&__RETRY_SITE);));
        let quiet = (options.is_quiet && options.needs(Need::Admission)).then(|| code!(__options.without_log();));
        let values = if self.option_values().is_some() { code!(__values) } else { code!(#private::Options::new()) };
        let site = self.site_reference();
        let hedger = options.has("hedge").then(|| code!(let __hedger = #private::Hedger::new(#site, __hedge_after);));
        let demand = self.demand().map(|_| code!(__options.demand(__demand);));
        options
            .needs(Need::Options)
            .then(|| code!(#look_ups let mut __options = #values; #guards #demand #quiet #clocks #hedger))
    }

    /// It comes before anything else in the function, where `self` and the arguments have not been moved yet.
    pub(super) fn values(&self) -> TokenStream {
        let (private, values) = (&self.private, self.option_values());
        let name = self.options.computed_name().map(|name| code!(let __name = #private::ComputedName(#name);));
        let (demand, hedge) = (self.demand(), self.hedge_value());
        let seed = self.options.seed.as_ref().map(|seed| code!(let __seed = #private::Moved::<u64>(#seed);));
        code!(#name #values #demand #hedge #seed)
    }

    fn demand(&self) -> Option<TokenStream> {
        let Self { private, options, .. } = self;
        let key = options.limiter_key.as_ref().map(borrowed).map(|key| code!(.key(#key)));
        let cost = match &options.cost {
            Some(Value::Literal(cost)) => code!(#cost),
            Some(Value::Computed(cost)) => code!(#private::cost(#cost)),
            None => key.as_ref().map(|_| code!(1))?,
        };
        Some(code!(let __demand = #private::Demand::new(#cost) #key;))
    }

    /// `offer::<PLAIN, _>(value).taker().take(value)`, for an option that takes several types.
    pub(super) fn choice(&self, plain: &str, value: &Expr, then: TokenStream) -> TokenStream {
        let (private, plain, (span, _), value) = (&self.private, word(plain), ends(value), borrowed(value));
        let offered = quote_spanned!(span=> __offered);
        code!(match #value { #offered => #private::offer::<#private::#plain, _>(#offered).taker().take(#offered) #then })
    }

    fn option_values(&self) -> Option<TokenStream> {
        let Self { private, options, .. } = self;
        let mut steps = Vec::new();
        if !options.has_literal_policy() {
            let start = options.policy.as_ref().map(borrowed);
            let start = start.map_or_else(|| code!(#private::Policy::new()), |policy| code!(#private::policy(#policy)));
            let literals = self.literal_policy();
            let set = |policy, (key, value): &(Ident, Expr)| match key.to_string().as_str() {
                "max" | "attempts" => code!(#policy.#key(#private::count(#value))),
                "factor" => code!(#policy.#key(#private::factor(#value))),
                "deadline" => {
                    let deadline = self.choice("Duration", value, code!(.limit()));
                    code!(#private::with_deadline(#policy, #deadline))
                }
                _ => code!(#policy.#key(#value)),
            };
            let policy = options.computed.iter().fold(code!(#start #literals), set);
            let own_backoff = options.own_backoff.as_ref().map(|_| code!(.__with_own_backoff()));
            steps.push(code!(__values.policy(#policy #own_backoff)));
        }
        steps.extend(options.key.as_ref().map(borrowed).map(|key| code!(__values.key(#key))));
        // In the table's order, whatever the order in which they were written.
        for spec in OPTIONS {
            let given = options.guards.iter().find(|(guard, _)| guard.key == spec.key);
            if let (Some((_, Value::Computed(value))), Kind::Guard(guard)) = (given, spec.kind) {
                let (method, chosen, guard) =
                    (word(spec.key), self.choice(guard, value, code!(.guard(&__RETRY_FIRST))), word(guard));
                steps.push(code!({
                    static __RETRY_FIRST: #private::FirstNamed<#private::#guard> = #private::FirstNamed::new();
                    if let #private::Some(__guard) = (#chosen) { __values.#method(__guard); }
                }));
            }
        }
        steps.extend(
            options
                .timeout
                .as_ref()
                .map(|timeout| match timeout {
                    Value::Literal(timeout) => self.duration(code!(#private::Some), *timeout),
                    Value::Computed(timeout) => self.choice("Duration", timeout, code!(.limit())),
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
        steps.extend((options.has("attempt") || options.has("hedge")).then(|| code!(__values.may_commit())));
        (!steps.is_empty())
            .then(|| code!(let __values = { let mut __values = #private::Options::new(); #(#steps;)* __values };))
    }

    /// `.max(3).base(…)`, and so on.
    fn literal_policy(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let given = &options.literals;
        let variant = |value: &dyn std::fmt::Debug| word(&format!("{value:?}"));
        let others = [
            given.max.map(|max| code!(.max(#max))),
            given.is_forever.then(|| code!(.forever())),
            given.attempts.map(|attempts| code!(.attempts(#attempts))),
            given.factor.map(|factor| code!(.factor(#factor))),
            given.backoff.map(|backoff| variant(&backoff)).map(|backoff| code!(.backoff(#private::Backoff::#backoff))),
            given.jitter.map(|jitter| match jitter {
                Jitter::Spread(below, above) => code!(.jitter(#private::Jitter::spread(#below, #above))),
                named => {
                    let named = variant(&named);
                    code!(.jitter(#private::Jitter::#named))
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

    pub(super) fn duration(&self, method: TokenStream, duration: Duration) -> TokenStream {
        let private = &self.private;
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        code!(#method(#private::Duration::from_nanos(#nanos)))
    }
}

/// The `static` for the guard that this option names with a literal.
pub(super) fn named_guard(key: &str) -> Ident {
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
