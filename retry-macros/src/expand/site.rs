//! The options that are literals. They go in the function's `static`s.

use std::time::Duration;

use proc_macro2::{Ident, TokenStream};

use super::{Expansion, code, word};
use crate::options::{Given, Jitter, Value};

impl Expansion<'_> {
    /// `static __RETRY_SITE: Site = Site::new(NAME, POLICY);`
    pub(super) fn site(&self) -> TokenStream {
        let Self {
            runtime,
            private,
            options,
            ..
        } = self;
        let policy = match self.policy_of_site() {
            changes if changes.is_empty() => code!(#private::None),
            changes => code!(#private::Some(#runtime::Policy::new() #changes)),
        };
        let (helper, new) = match (&options.name, &self.operation.name) {
            (Some(_), _) if options.computed_name().is_some() => (None, code!(new("", #policy))),
            (Some(name), _) => (None, code!(new(#name, #policy))),
            (None, Some(function)) => {
                let suffix = format!("::{function}");
                (
                    None,
                    code!(new(::core::concat!(::core::module_path!(), #suffix), #policy)),
                )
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
            options
                .clamps_long_hint
                .map(|clamps| code!(.long_hint(#clamps))),
            if let Some(Value::Literal(attempts)) = options.warn_after {
                Some(code!(.warn_after(#attempts)))
            } else {
                None
            },
            (options.is_worker == Some(true))
                .then(|| options.has("on_doubt"))
                .map(|asks| code!(.worker(#asks))),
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
        let entry =
            cfg!(feature = "catalog").then(|| code!(#runtime::__catalog!(__RETRY_SITE #names);));
        let named = options
            .computed_name()
            .map(|_| code!(let __site = #private::renamed(&__RETRY_SITE, { __name }.0);));
        code!(#helper static __RETRY_SITE: #private::Site = #private::Site::#new #(#settings)*; #guards #entry #named)
    }

    /// The calls that make the site's policy of `Policy::new()`.
    pub(super) fn policy_of_site(&self) -> TokenStream {
        let literals = self
            .options
            .has_literal_policy()
            .then(|| self.literal_policy());
        let implied = self.implied_policy();
        code!(#literals #implied)
    }

    /// What other options make of the policy, once all that is written has been set.
    pub(super) fn implied_policy(&self) -> TokenStream {
        let long_lived = self.options.is_long_lived().then(|| code!(.__long_lived()));
        let own_backoff = self
            .options
            .own_backoff
            .as_ref()
            .map(|_| code!(.__with_own_backoff()));
        let polling = self.options.has("until").then(|| code!(.__polling()));
        code!(#long_lived #polling #own_backoff)
    }

    /// `.max(3).base(…)`, and so on.
    pub(super) fn literal_policy(&self) -> TokenStream {
        let Self {
            runtime, options, ..
        } = self;
        // Every field is named, so that the compiler finds a new one that is not passed on.
        let Given {
            max,
            is_forever,
            attempts,
            base,
            cap,
            backoff,
            factor,
            jitter,
            deadline,
            max_hint,
            reset_after,
        } = options.literals;
        let variant = |value: &dyn std::fmt::Debug| word(&format!("{value:?}"));
        let others = [
            max.map(|max| code!(.max(#max))),
            is_forever.then(|| code!(.forever())),
            attempts.map(|attempts| code!(.attempts(#attempts))),
            factor.map(|factor| code!(.factor(#factor))),
            backoff
                .map(|backoff| variant(&backoff))
                .map(|backoff| code!(.backoff(#runtime::Backoff::#backoff))),
            jitter.map(|jitter| match jitter {
                Jitter::Spread(below, above) => {
                    code!(.jitter(#runtime::Jitter::spread(#below, #above)))
                }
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
            duration("base", base),
            duration("cap", cap),
            duration("deadline", deadline),
            duration("max_hint", max_hint),
            duration("reset_after", reset_after),
        ];
        code!(#(#others)* #(#durations)*)
    }

    pub(super) fn duration(&self, method: TokenStream, duration: Duration) -> TokenStream {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        code!(#method(::core::time::Duration::from_nanos(#nanos)))
    }
}

/// The `static` for the guard that this option names with a literal.
pub(super) fn named_guard(key: &str) -> Ident {
    word(&format!("__RETRY_{}", key.to_ascii_uppercase()))
}
