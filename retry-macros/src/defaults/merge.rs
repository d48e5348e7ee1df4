//! Which of an impl's defaults one method takes.

use proc_macro2::{TokenStream, TokenTree};
use syn::{Expr, Result};

use super::{DEFAULTS, FAULTY_DEFAULTS};
use crate::operation::Operation;
use crate::options::Options;
use crate::tokens::{is_word, replace_self, stream};
use crate::transaction;

const COUNTS: &[&str] = &["max", "attempts"];
const WAITS: &[&str] = &["base", "cap", "backoff", "factor", "jitter"];
/// Each of these would end a worker, or cut its attempts short.
const LIMITS: &[&str] = &["max", "attempts", "policy", "deadline", "timeout"];
/// Leaving one of these out would retry more errors.
const FILTERS: &[&str] = &["on", "except", "when"];
const OTHERS_FOR_ERRORS: &[&str] = &[
    "chaos_error",
    "fallback",
    "limiter_error",
    "map_err",
    "on_doubt",
    "open_error",
    "shutdown_error",
    "timeout_error",
    "transaction",
    "until_error",
];

/// The tokens of one function's attribute.
pub(crate) struct Written {
    own: TokenStream,
    defaults: TokenStream,
    /// The impl's attribute has reported that.
    pub(crate) has_faulty_defaults: bool,
}

impl Written {
    pub(crate) fn split(tokens: TokenStream) -> Self {
        let all = Vec::from_iter(tokens.clone());
        match &all[..] {
            [hidden, TokenTree::Group(defaults), _comma, own @ ..]
                if is_word(hidden, DEFAULTS) || is_word(hidden, FAULTY_DEFAULTS) =>
            {
                Self {
                    own: stream(own),
                    defaults: defaults.stream(),
                    has_faulty_defaults: is_word(hidden, FAULTY_DEFAULTS),
                }
            }
            _ => Self {
                own: tokens,
                defaults: TokenStream::new(),
                has_faulty_defaults: false,
            },
        }
    }

    /// The function's own options, and then the defaults.
    pub(crate) fn all_tokens(&self) -> TokenStream {
        let Self { own, defaults, .. } = self;
        quote::quote!(#own, #defaults)
    }

    pub(crate) fn options_for(&self, operation: &Operation) -> Result<Options> {
        let mut options = Options::parse(self.own.clone())?;
        if self.defaults.is_empty() {
            return Ok(options);
        }
        let defaults = Options::parse(self.defaults.clone())?;
        let method = Method {
            own: &options,
            defaults: &defaults,
            operation,
        };
        let keys = defaults.specs().map(|spec| spec.key);
        let taken = Vec::from_iter(keys.filter(|key| method.takes(key)));
        // This comes first, so that it also wins over a default `policy`.
        transaction::imply_count_and_base(&mut options)?;
        options.add_some_of(self.defaults.clone(), &taken)?;
        Ok(options)
    }
}

struct Method<'a> {
    own: &'a Options,
    defaults: &'a Options,
    operation: &'a Operation,
}

impl Method<'_> {
    fn takes(&self, key: &str) -> bool {
        self.defaults.has(key) && !self.is_overruled(key) && self.can_apply(key)
    }

    /// Whether an option of the method's own sets the same thing, or contradicts it.
    fn is_overruled(&self, key: &str) -> bool {
        let Self { own, defaults, .. } = self;
        let has_any = |keys: &[&str]| keys.iter().any(|key| own.has(key));
        let is_too_low = |cap: &Options, base: &Options| {
            let both = cap.literals.cap.zip(base.literals.base);
            both.is_some_and(|(cap, base)| cap < base)
        };
        let polls_until_deadline = own.has("until") && own.has("deadline");
        let by_related_option = match key {
            "max" | "attempts" => has_any(COUNTS) || own.has("transaction") || polls_until_deadline,
            "base" => {
                own.has("transaction") || own.own_backoff.is_some() || is_too_low(own, defaults)
            }
            "cap" => is_too_low(defaults, own),
            "factor" => own.has("backoff"),
            "backoff" => {
                own.has("factor")
                    || defaults.own_backoff.is_some() && has_any(&["base", "transaction"])
            }
            "until" | "retry_ok" => own.has("transaction"),
            _ => false,
        };
        own.has(key)
            || by_related_option
            || own.has("policy") && (COUNTS.contains(&key) || WAITS.contains(&key))
            || own.is_worker == Some(true) && LIMITS.contains(&key)
    }

    fn can_apply(&self, key: &str) -> bool {
        let Self {
            own,
            defaults,
            operation,
        } = self;
        let is_filter = FILTERS.contains(&key);
        let required = defaults
            .specs()
            .find(|spec| spec.key == key)
            .and_then(|it| it.requires);
        let lacks_its_option =
            required.is_some_and(|(other, _)| !own.has(other) && !self.takes(other));
        let needs_async = key == "timeout" || defaults.hook(key).is_some_and(is_async_closure);
        let needs_error = is_filter || OTHERS_FOR_ERRORS.contains(&key);
        let needs_self = !is_filter && defaults.written(key).is_some_and(|(_, it)| uses_self(it));
        let draws_key = operation.draws_key(own) || operation.draws_key(defaults);
        let never_runs = key == "fallback" && draws_key && !own.may_be_idempotent();
        !(lacks_its_option
            || never_runs
            || needs_async && !operation.is_async
            || needs_error && operation.output.is_option
            || needs_self && operation.receiver().is_none())
    }
}

fn is_async_closure(hook: &Expr) -> bool {
    matches!(hook, Expr::Closure(it) if it.asyncness.is_some() || matches!(*it.body, Expr::Async(_)))
}

/// As a value, and not as the start of a path.
fn uses_self(value: &TokenStream) -> bool {
    let other_name = syn::Ident::new("__self", proc_macro2::Span::call_site());
    replace_self(value.clone(), &other_name).to_string() != value.to_string()
}
