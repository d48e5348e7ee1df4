//! The options that are expressions. Each is evaluated once, as the function starts.

use proc_macro2::{Ident, TokenStream};
use quote::quote_spanned;
use syn::Expr;

use super::{Expansion, code, word};
use crate::options::{Hedge, Kind, OPTIONS, Value};
use crate::tokens::ends;

impl Expansion<'_> {
    /// Binds `__values`. It comes before anything else in the function, where `self` and the
    /// arguments have not been moved yet.
    pub(super) fn values(&self) -> TokenStream {
        let private = &self.private;
        let name = self.options.computed_name();
        let name = name.map(|name| code!(let __name = #private::Moved::<&'static str>(#name);));
        let (locals, values): (Vec<_>, Vec<_>) = self.each_value().into_iter().unzip();
        let values = (!locals.is_empty()).then(|| {
            code!(let __values = { #(let #locals = #values;)* #private::Moved((#(#locals,)*)) };)
        });
        code!(#name #values)
    }

    /// Binds each of the `__values` again, as `__` and the key of its option.
    pub(super) fn unpack_values(&self) -> Option<TokenStream> {
        let locals = Vec::from_iter(self.each_value().into_iter().map(|(local, _)| local));
        (!locals.is_empty()).then(|| code!(let (#(#locals,)*) = { __values }.0;))
    }

    /// They are evaluated in this order, whatever the order in which they were written.
    fn each_value(&self) -> Vec<(Ident, TokenStream)> {
        let Self {
            runtime,
            private,
            options,
            ..
        } = self;
        let key = |key: &Expr| {
            let key = borrowed(key);
            code!(#private::Key::of(#key))
        };
        let typed = |ty: TokenStream, value: &Expr| code!(::core::convert::identity::<#ty>(#value));
        let mut values = vec![
            ("policy", self.computed_policy()),
            ("key", options.key.as_ref().map(key)),
        ];
        for spec in OPTIONS {
            let given = options
                .guards
                .iter()
                .find(|(guard, _)| guard.key == spec.key);
            if let (Some((_, Value::Computed(value))), Kind::Guard(guard)) = (given, spec.kind) {
                let guard = word(guard);
                values.push((
                    spec.key,
                    Some(self.choice(&code!(#runtime::#guard), value, code!(.guard()))),
                ));
            }
        }
        let hedge = computed(&options.hedge).map(|delay| self.limit(delay));
        values.extend([
            (
                "timeout",
                computed(&options.timeout).map(|timeout| self.limit(timeout)),
            ),
            (
                "warn_after",
                computed(&options.warn_after).map(|count| code!(#private::count(#count))),
            ),
            ("limiter_key", options.limiter_key.as_ref().map(key)),
            (
                "cost",
                computed(&options.cost).map(|cost| code!(#private::cost(#cost))),
            ),
            ("hedge", hedge),
            (
                "priority",
                options
                    .priority
                    .as_ref()
                    .map(|priority| typed(code!(i32), priority)),
            ),
            (
                "seed",
                options.seed.as_ref().map(|seed| typed(code!(u64), seed)),
            ),
            (
                "idempotent",
                options
                    .idempotent
                    .as_ref()
                    .map(|is_so| typed(code!(bool), is_so)),
            ),
        ]);
        let given = values
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)));
        given
            .map(|(key, value)| (word(&format!("__{key}")), value))
            .collect()
    }

    /// `None` if all that the attribute says of the policy is literal.
    fn computed_policy(&self) -> Option<TokenStream> {
        let Self {
            runtime,
            private,
            options,
            ..
        } = self;
        if options.has_literal_policy() {
            return None;
        }
        let start = match options.policy.as_ref().map(borrowed) {
            Some(policy) => code!(#private::policy(#policy)),
            None => code!(#runtime::Policy::new()),
        };
        let set = |policy, (key, value): &(Ident, Expr)| match key.to_string().as_str() {
            "max" | "attempts" => code!(#policy.#key(#private::count(#value))),
            "factor" => code!(#policy.#key(#private::factor(#value))),
            "deadline" => {
                let deadline = self.limit(value);
                code!(#private::with_deadline(#policy, #deadline))
            }
            _ => code!(#policy.#key(#value)),
        };
        let (literals, implied) = (self.literal_policy(), self.implied_policy());
        let policy = options.computed.iter().fold(code!(#start #literals), set);
        Some(code!(#policy #implied))
    }

    /// The `Option<Duration>` of `timeout`.
    pub(super) fn timeout(&self) -> TokenStream {
        let private = &self.private;
        match &self.options.timeout {
            Some(Value::Literal(timeout)) => self.duration(code!(#private::Some), *timeout),
            Some(Value::Computed(_)) => code!(__timeout),
            None => code!(#private::None),
        }
    }

    /// The `Option<HedgeAfter>` of `hedge`, if the function has that.
    pub(super) fn hedge_after(&self) -> Option<TokenStream> {
        let private = &self.private;
        let after = match self.options.hedge.as_ref()? {
            Value::Literal(Hedge::Quantile(quantile)) => code!(Quantile(#quantile)),
            Value::Literal(Hedge::Delay(delay)) => self.duration(code!(Delay), *delay),
            Value::Computed(_) => return Some(code!(__hedge.map(#private::HedgeAfter::Delay))),
        };
        Some(code!(#private::Some(#private::HedgeAfter::#after)))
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
}

fn computed<Literal>(value: &Option<Value<Literal>>) -> Option<&Expr> {
    match value {
        Some(Value::Computed(value)) => Some(value),
        _ => None,
    }
}

/// `&(expr)`, with a wrong type reported at `expr`.
fn borrowed(expr: &Expr) -> TokenStream {
    let (first, last) = ends(expr);
    let (borrow, value) = (quote_spanned!(first=> &), quote_spanned!(last=> (#expr)));
    code!(#borrow #value)
}
