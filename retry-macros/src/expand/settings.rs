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
        let name = match &options.name {
            Some(name) => code!(#name),
            None => {
                let suffix = format!("::{}", self.operation.name);
                code!(#private::concat!(#private::module_path!(), #suffix))
            }
        };
        let literals = options.has_literal_policy().then(|| self.literal_policy());
        code!(static __RETRY_SITE: #private::Site = #private::Site::new(#name, #private::Policy::new() #literals);)
    }

    /// What has to wait for the first poll: the guards that are named, and the deadline.
    pub(super) fn start(&self) -> Option<TokenStream> {
        let Self { private, options, .. } = self;
        let guards = options.guards.iter().filter_map(|(spec, value)| {
            let (Kind::Guard(guard), Value::Literal(name)) = (spec.kind, value) else { return None };
            let (guard, method, named) = (word(guard), word(&format!("named_{}", spec.key)), word(&format!("__{}", spec.key)));
            let look_up = code! {
                let #named = {
                    static __RETRY_GUARD: #private::NamedGuard<#private::#guard> = #private::NamedGuard::new(#name, #private::#guard::named);
                    __RETRY_GUARD.get()
                };
            };
            Some((look_up, code!(__options.#method(#named);)))
        });
        // With the look-ups first, the optimizer can see that the options are empty when they are filled.
        let (look_ups, guards): (TokenStream, TokenStream) = guards.unzip();
        let deadline = options.needs(Need::Deadline).then(|| code!(__options.start_deadline(&__RETRY_SITE);));
        let values = if self.values().is_some() { code!(__values) } else { code!(#private::Options::new()) };
        options.needs(Need::Options).then(|| code!(#look_ups let mut __options = #values; #guards #deadline))
    }

    /// It comes before anything else in the function, where `self` and the arguments have not been moved yet.
    pub(super) fn values(&self) -> Option<TokenStream> {
        let Self { private, options, .. } = self;
        let mut steps = Vec::new();
        if !options.has_literal_policy() {
            let start = options.policy.as_ref().map(borrowed);
            let start = start.map_or_else(|| code!(#private::Policy::new()), |policy| code!(#private::policy(#policy)));
            let literals = self.literal_policy();
            let computed = options.computed.iter().map(|(key, value)| match key.to_string().as_str() {
                "max" | "attempts" => code!(.#key(#private::count(#value))),
                "factor" => code!(.#key(#private::factor(#value))),
                _ => code!(.#key(#value)),
            });
            steps.push(code!(policy(#start #literals #(#computed)*)));
        }
        steps.extend(options.key.as_ref().map(borrowed).map(|key| code!(key(#key))));
        // In the table's order, whatever the order in which they were written.
        for spec in OPTIONS {
            if let Some((_, Value::Computed(handle))) = options.guards.iter().find(|(guard, _)| guard.key == spec.key) {
                let (method, handle) = (word(spec.key), borrowed(handle));
                steps.push(code!(#method(#handle)));
            }
        }
        steps.extend(options.timeout.as_ref().map(|timeout| match timeout {
            Value::Literal(timeout) => self.duration("timeout", *timeout),
            Value::Computed(timeout) => code!(timeout(#timeout)),
        }));
        steps.extend(options.nested.map(|nested| match nested {
            Nested::Inner => code!(nested(#private::Nested::Inner)),
            Nested::Outer => code!(nested(#private::Nested::Outer)),
        }));
        steps.extend(options.attempt.as_ref().map(|_| code!(may_commit())));
        (!steps.is_empty()).then(
            || code!(let __values = { let mut __values = #private::Options::new(); #(__values.#steps;)* __values };),
        )
    }

    /// `.max(3).base(…)`, and so on.
    fn literal_policy(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let given = &options.literals;
        let variant = |value: &dyn std::fmt::Debug| word(&format!("{value:?}"));
        let durations =
            [("base", given.base), ("cap", given.cap), ("deadline", given.deadline), ("max_hint", given.max_hint)];
        let others = [
            given.max.map(|max| code!(max(#max))),
            given.attempts.map(|attempts| code!(attempts(#attempts))),
            given.factor.map(|factor| code!(factor(#factor))),
            given.backoff.map(|backoff| variant(&backoff)).map(|backoff| code!(backoff(#private::Backoff::#backoff))),
            given.jitter.map(|jitter| match jitter {
                Jitter::Spread(below, above) => code!(jitter(#private::Jitter::spread(#below, #above))),
                named => {
                    let named = variant(&named);
                    code!(jitter(#private::Jitter::#named))
                }
            }),
        ];
        let durations = durations.into_iter().filter_map(|(key, duration)| Some(self.duration(key, duration?)));
        let calls = others.into_iter().flatten().chain(durations);
        code!(#(.#calls)*)
    }

    fn duration(&self, method: &str, duration: Duration) -> TokenStream {
        let (private, method) = (&self.private, word(method));
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        code!(#method(#private::Duration::from_nanos(#nanos)))
    }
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
