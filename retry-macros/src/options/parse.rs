//! Reads the options one by one. What is wrong only in combination is left to `validate`.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Expr, ExprLit, ExprUnary, Lit, LitStr, Path, Result, Token, UnOp, token};

use super::expression::expression;
use super::{Hedge, Kind, Nested, OPTIONS, Options, Spec, Value, alternative, grammar};
use crate::tokens::{list, mentions};
use crate::used_up::Place;

const LIMITER_SETTINGS: &[&str] = &[
    "adaptive",
    "burst",
    "concurrency",
    "cost_rate",
    "max_queue",
    "queue_timeout",
    "rate",
];
const SET_ON_LIMITER: &str = "write `limiter = \"api\"`, and set it up with \
                              `Limiter::named(\"api\").configure(LimiterConfig::new()…)`";

impl Options {
    pub(crate) fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        (|input: ParseStream<'_>| options.parse_until(input, |input| input.is_empty()))
            .parse2(tokens)?;
        Ok(options)
    }

    /// Adds the options among `tokens` that have these keys.
    pub(crate) fn add_some_of(&mut self, tokens: TokenStream, keys: &[&str]) -> Result<()> {
        let add = |input: ParseStream<'_>| {
            while !input.is_empty() {
                let key = Ident::parse_any(&input.fork())?.unraw();
                if keys.iter().any(|wanted| key == wanted) {
                    self.parse_option(input)?;
                } else {
                    Self::default().parse_option(input)?;
                }
                input.parse::<Option<Token![,]>>()?;
            }
            Ok(())
        };
        add.parse2(tokens)
    }

    pub(crate) fn parse_until(
        &mut self,
        input: ParseStream<'_>,
        is_end: fn(ParseStream<'_>) -> bool,
    ) -> Result<()> {
        while !is_end(input) {
            self.parse_option(input)?;
            if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
                return Err(input.error("expected `,` between options"));
            }
        }
        Ok(())
    }

    fn parse_option(&mut self, input: ParseStream<'_>) -> Result<()> {
        let key = Ident::parse_any(input)
            .map_err(|_| input.error("expected an option, such as `max = 3`"))?;
        let name = key.unraw().to_string();
        let Some(spec @ Spec { example, .. }) = OPTIONS.iter().find(|spec| spec.key == name) else {
            if LIMITER_SETTINGS.contains(&name.as_str()) {
                return Err(Error::new(
                    key.span(),
                    format!("`{name}` belongs to the limiter; {SET_ON_LIMITER}"),
                ));
            }
            let known: Vec<_> = OPTIONS.iter().map(|spec| spec.key).collect();
            return Err(Error::new(
                key.span(),
                format!(
                    "unknown option `{name}`; {}",
                    grammar::unknown_key(&name, &known)
                ),
            ));
        };
        if self.has(&name) {
            let fix = match name.as_str() {
                "on" | "except" => format!("join the alternatives, as in `{name} = A | B`"),
                "clone" | "keep" | "restore" => format!("join the names, as in `{name}(a, b)`"),
                _ => "keep one".to_owned(),
            };
            return Err(Error::new(
                key.span(),
                format!("`{name}` is given twice; {fix}"),
            ));
        }
        let misshapen = || Error::new(key.span(), format!("write `{name}` like this: `{example}`"));
        let mut value = TokenStream::new();
        match name.as_str() {
            "clone" | "keep" | "restore" | "transaction" if !input.peek(token::Paren) => {
                return Err(misshapen());
            }
            "transaction" => {
                self.transaction = list(input, Parse::parse)
                    .ok()
                    .filter(|it| !it.is_empty())
                    .ok_or_else(misshapen)?;
            }
            "clone" => self.clone = names(input)?,
            "keep" => self.keep = places(input)?,
            "restore" => self.restore = places(input)?,
            _ if input.parse::<Option<Token![=]>>()?.is_none()
                || input.is_empty()
                || input.peek(Token![,]) =>
            {
                return Err(misshapen());
            }
            "on" => self.on = alternative::parse_all(input)?,
            "except" => self.except = alternative::parse_all(input)?,
            "crate" => self.runtime = Some(Path::parse_mod_style(input).map_err(|_| misshapen())?),
            "attempt" if input.peek(Lit) => {
                return Err(input.error(
                    "`attempt` takes a name to bind in the body; for the count, write `attempts`",
                ));
            }
            "attempt" => self.attempt = Some(input.parse().map_err(|_| misshapen())?),
            _ => {
                let expr = expression(input)?;
                if name == "sleep" && is_a_duration(&expr) {
                    return Err(Error::new(
                        key.span(),
                        "unknown option `sleep`; here it is called `base`",
                    ));
                }
                value = expr.to_token_stream();
                self.set(spec, Ident::new(&name, key.span()), expr)
                    .map_err(|fix| Error::new_spanned(&value, fix.or(example)))?;
            }
        }
        self.note_written(Ident::new(&name, key.span()), value);
        Ok(())
    }

    fn set(&mut self, spec: &'static Spec, key: Ident, expr: Expr) -> std::result::Result<(), Fix> {
        match (spec.kind, spec.key, Literal::of(&expr)) {
            (_, name @ ("max" | "attempts"), Some(Literal::String(text)))
                if grammar::is_forever(&text.value()) =>
            {
                self.literals.set(name, &text.value())?;
            }
            (_, "max", Some(Literal::String(text))) if grammar::count(&text.value()).is_err() => {
                return Err(Fix::Say("write a number, or \"forever\"".to_owned()));
            }
            (_, "backoff", None) if matches!(expr, Expr::Closure(_)) => {
                self.own_backoff = Some(expr)
            }
            (Kind::PolicyNumber, name, Some(literal)) => {
                self.literals.set(name, &literal.number()?)?
            }
            (Kind::PolicyWord, name, Some(literal)) => {
                self.literals.set(name, &literal.string()?.value())?
            }
            (Kind::PolicyDuration, name, Some(literal)) => {
                self.literals.set(name, &literal.duration()?)?
            }
            (Kind::PolicyNumber | Kind::PolicyWord | Kind::PolicyDuration, _, None) => {
                self.computed.push((key, expr))
            }
            (Kind::Hook(_), _, None) => self.hooks.push((spec, expr)),
            (_, "limiter", Some(Literal::String(name))) if is_rate(&name.value()) => {
                return Err(Fix::Say(format!(
                    "this is a name, and sets no rate; {SET_ON_LIMITER}"
                )));
            }
            (Kind::Guard(_), _, literal) => {
                self.guards.push((spec, name_or_handle(literal, expr)?))
            }
            (_, "timeout", Some(literal)) => {
                self.timeout = Some(Value::Literal(timeout(&literal.duration()?)?))
            }
            (_, "timeout", None) => self.timeout = Some(Value::Computed(expr)),
            (_, "nested", Some(literal)) => self.nested = Some(nested(&literal.string()?.value())?),
            (_, "name", literal) => {
                literal.map(Literal::name).transpose()?;
                self.name = Some(expr);
            }
            (_, "long_hint", Some(literal)) => {
                self.clamps_long_hint = Some(long_hint(&literal.string()?.value())?)
            }
            (_, "shutdown", None) => self.shutdown = Some(expr),
            (_, "warn_after", Some(literal)) => {
                self.warn_after = Some(Value::Literal(grammar::count(&literal.number()?)?))
            }
            (_, "warn_after", None) => self.warn_after = Some(Value::Computed(expr)),
            (_, "log", Some(Literal::Bool(is_logged))) => self.is_quiet = !is_logged,
            (_, "worker", Some(Literal::Bool(is_worker))) => self.is_worker = Some(is_worker),
            (_, "endless", Some(Literal::Bool(is_endless))) => self.is_endless = is_endless,
            (_, "seed", None | Some(Literal::Number { .. })) => self.seed = Some(expr),
            (_, "idempotent", None | Some(Literal::Bool(_))) => self.idempotent = Some(expr),
            (_, "key", _) => self.key = Some(expr),
            (_, "limiter_key", _) => self.limiter_key = Some(expr),
            (_, "cost", Some(literal)) => {
                self.cost = Some(Value::Literal(
                    literal.number()?.parse().map_err(|_| Fix::ShowExample)?,
                ));
            }
            (_, "cost", None) => self.cost = Some(Value::Computed(expr)),
            (_, "priority", None | Some(Literal::Number { .. })) => self.priority = Some(expr),
            (_, "hedge", Some(literal)) => {
                self.hedge = Some(Value::Literal(hedge(&literal.duration()?)?))
            }
            (_, "hedge", None) => self.hedge = Some(Value::Computed(expr)),
            (_, "policy", None) => self.policy = Some(expr),
            _ => return Err(Fix::ShowExample),
        }
        Ok(())
    }
}

enum Fix {
    Say(String),
    ShowExample,
}

impl Fix {
    fn or(self, example: &str) -> String {
        match self {
            Self::Say(fix) => fix,
            Self::ShowExample => {
                format!("this is the wrong kind of value; write it like `{example}`")
            }
        }
    }
}

impl From<String> for Fix {
    fn from(fix: String) -> Self {
        Self::Say(fix)
    }
}

enum Literal {
    String(LitStr),
    Number { digits: String, suffix: String },
    Bool(bool),
    Other,
}

impl Literal {
    fn of(expr: &Expr) -> Option<Self> {
        let number = |digits: &str, suffix: &str| Self::Number {
            digits: digits.to_owned(),
            suffix: suffix.to_owned(),
        };
        match expr {
            Expr::Lit(ExprLit { lit, .. }) => Some(match lit {
                Lit::Str(string) => Self::String(LitStr::new(&string.value(), string.span())),
                Lit::Bool(value) => Self::Bool(value.value),
                Lit::Int(int) => number(int.base10_digits(), int.suffix()),
                Lit::Float(float) => number(float.base10_digits(), float.suffix()),
                _ => Self::Other,
            }),
            Expr::Unary(ExprUnary {
                op: UnOp::Neg(_),
                expr,
                ..
            }) => match Self::of(expr)? {
                Self::Number { digits, suffix } => Some(number(&format!("-{digits}"), &suffix)),
                _ => Some(Self::Other),
            },
            _ => None,
        }
    }

    fn string(self) -> std::result::Result<LitStr, Fix> {
        match self {
            Self::String(string) => Ok(string),
            _ => Err(Fix::ShowExample),
        }
    }

    fn name(self) -> std::result::Result<LitStr, Fix> {
        Some(self.string()?)
            .filter(|name| !name.value().trim().is_empty())
            .ok_or(Fix::ShowExample)
    }

    fn number(self) -> std::result::Result<String, Fix> {
        match self {
            Self::Number { digits, suffix } if is_type_suffix(&suffix) => Ok(digits),
            _ => Err(Fix::ShowExample),
        }
    }

    /// A bare number passes, for the grammar to ask for its unit.
    fn duration(self) -> std::result::Result<String, Fix> {
        match self {
            Self::Number { digits, suffix } if !is_type_suffix(&suffix) => {
                Err(format!("a duration goes in quotes; write \"{digits}{suffix}\"").into())
            }
            Self::String(string) => Ok(string.value()),
            other => other.number(),
        }
    }
}

fn is_a_duration(value: &Expr) -> bool {
    Literal::of(value).is_some()
        || matches!(value, Expr::Call(call) if mentions(call.func.to_token_stream(), "Duration"))
}

fn is_rate(name: &str) -> bool {
    name.split_once('/')
        .is_some_and(|(count, _)| count.trim().parse::<f64>().is_ok())
}

fn is_type_suffix(suffix: &str) -> bool {
    suffix.is_empty()
        || suffix
            .strip_prefix(['u', 'i', 'f'])
            .is_some_and(|bits| bits == "size" || bits.parse::<u8>().is_ok())
}

fn timeout(text: &str) -> std::result::Result<std::time::Duration, String> {
    let timeout = Some(grammar::duration(text)?).filter(|timeout| !timeout.is_zero());
    timeout.ok_or_else(|| {
        "a timeout of zero cancels every attempt; for no timeout, remove the option".to_owned()
    })
}

fn hedge(text: &str) -> std::result::Result<Hedge, String> {
    let text = text.trim();
    let fix = "write a delay such as \"50ms\", or a quantile from \"p50\" to \"p99.9\"";
    match text.strip_prefix(['p', 'P']) {
        Some(percent) => {
            let percent = percent
                .parse::<f64>()
                .ok()
                .filter(|percent| (50.0..=99.9).contains(percent));
            Ok(Hedge::Quantile(percent.ok_or(fix)? / 100.0))
        }
        None if text.ends_with('%') => Err(fix.to_owned()),
        None => grammar::duration(text).map(Hedge::Delay),
    }
}

fn nested(text: &str) -> std::result::Result<Nested, String> {
    match text.trim().to_lowercase().as_str() {
        "inner" => Ok(Nested::Inner),
        "outer" => Ok(Nested::Outer),
        other => Err(grammar::unknown_value(other, &["inner", "outer"], "")),
    }
}

fn long_hint(text: &str) -> std::result::Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "clamp" => Ok(true),
        "fail" => Ok(false),
        other => Err(grammar::unknown_value(other, &["clamp", "fail"], "")),
    }
}

fn name_or_handle(literal: Option<Literal>, expr: Expr) -> std::result::Result<Value<LitStr>, Fix> {
    literal.map_or(Ok(Value::Computed(expr)), |literal| {
        literal.name().map(Value::Literal)
    })
}

fn places(input: ParseStream<'_>) -> Result<Vec<Place>> {
    list(input, Place::parse).map_err(|error| {
        Error::new(
            error.span(),
            "expected names of arguments, separated by commas",
        )
    })
}

fn names(input: ParseStream<'_>) -> Result<Vec<Ident>> {
    let whole = |place: Place| match place.fields.is_empty() {
        true => Ok(place.root),
        false => {
            let fix = format!(
                "only a whole argument can be cloned; write `restore({place})` to have a field \
                 put back"
            );
            Err(Error::new(place.root.span(), fix))
        }
    };
    places(input)?.into_iter().map(whole).collect()
}
