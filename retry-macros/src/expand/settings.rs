//! The options that hold values. Literals go in a `static`; expressions are evaluated once, as the function starts.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;
use syn::Expr;
use syn::ext::IdentExt;

use super::{Expansion, code};
use crate::options::{Jitter, Nested, Value};
use crate::tokens::ends;

impl Expansion<'_> {
    fn needs_setup(&self) -> bool {
        let options = self.options;
        let has_handle =
            [&options.breaker, &options.budget].iter().any(|value| matches!(value, Some(Value::Computed(_))));
        self.needs_frame() || !options.has_literal_policy() || has_handle || options.key.is_some()
    }

    /// The least that the call has to carry, if anything.
    pub(super) fn extras(&self) -> Option<TokenStream> {
        let Self { private, options, .. } = self;
        if self.needs_setup() {
            return Some(code!(__setup));
        }
        ["breaker", "budget", "fallback"].iter().any(|key| options.has(key)).then(|| code!(#private::Shortcut::new()))
    }

    /// Whether the calls inside an attempt may have something to learn from this one.
    pub(super) fn needs_frame(&self) -> bool {
        ["nested", "deadline", "timeout", "policy"].iter().any(|key| self.options.has(key))
    }

    /// `static __RETRY_SITE: Site = Site::new(NAME, POLICY);`
    pub(super) fn site(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let name = match &options.name {
            Some(name) => code!(#name),
            None => {
                let suffix = format!("::{}", self.function.signature.ident.unraw());
                code!(#private::concat!(#private::module_path!(), #suffix))
            }
        };
        let literals = options.has_literal_policy().then(|| self.literal_policy());
        let mut site = code!(#private::Site::new(#name, #private::Policy::new() #literals));
        if let Some(Value::Literal(name)) = &options.breaker {
            site.extend(code!(.breaker(#name)));
        }
        if let Some(Value::Literal(name)) = &options.budget {
            site.extend(code!(.budget(#name)));
        }
        code!(static __RETRY_SITE: #private::Site = #site;)
    }

    /// It comes before anything else in the function, where `self` and the arguments have not been moved yet.
    pub(super) fn setup(&self) -> Option<TokenStream> {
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
        for (method, handle) in [(code!(breaker), &options.breaker), (code!(budget), &options.budget)] {
            if let Some(Value::Computed(handle)) = handle {
                let handle = borrowed(handle);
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
        self.needs_setup().then(|| {
            if steps.is_empty() {
                return code!(let __setup = #private::Setup::new(););
            }
            code!(let __setup = { let mut __setup = #private::Setup::new(); #(__setup.#steps;)* __setup };)
        })
    }

    /// `.max(3).base(…)`, and so on.
    fn literal_policy(&self) -> TokenStream {
        let Self { private, options, .. } = self;
        let given = &options.literals;
        let variant = |value: &dyn std::fmt::Debug| Ident::new(&format!("{value:?}"), Span::mixed_site());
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
        let (private, method) = (&self.private, Ident::new(method, Span::mixed_site()));
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        code!(#method(#private::Duration::from_nanos(#nanos)))
    }
}

/// `&(expr)`, with a wrong type reported at `expr`.
fn borrowed(expr: &Expr) -> TokenStream {
    let (first, last) = ends(expr);
    let (borrow, value) = (quote_spanned!(first=> &), quote_spanned!(last=> (#expr)));
    code!(#borrow #value)
}
