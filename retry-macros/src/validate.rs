//! Refuses options that contradict each other or the function. After this, expansion cannot fail.

use proc_macro2::Ident;
use syn::{Error, Expr, Result};

use crate::function::{Binding, Function, Passing};
use crate::options::{Options, grammar};
use crate::tokens::mentions;

pub(crate) fn check(options: &Options, function: &Function) -> Result<()> {
    policy(options, function)?;
    combinations(options, function)?;
    closures(options, function)?;
    arguments(options, function)
}

/// Points at the key, if that option was given and `is_wrong`.
fn refuse_key(options: &Options, key: &str, is_wrong: bool, fix: &str) -> Result<()> {
    match options.written(key) {
        Some((key, _)) if is_wrong => Err(Error::new(key.span(), fix)),
        _ => Ok(()),
    }
}

fn policy(options: &Options, function: &Function) -> Result<()> {
    refuse_key(options, "attempts", options.has("max"), grammar::MAX_WITH_ATTEMPTS)?;
    refuse_key(options, "factor", options.literals.has_no_factor(), grammar::FACTOR_WITHOUT_GROWTH)?;
    let implied_base = (!options.has("base") && !options.has("policy")).then_some(grammar::DEFAULT_BASE);
    if let Some((key, fix)) = options.literals.conflict(implied_base) {
        return Err(Error::new_spanned(options.written(key).map(|(_, value)| value), fix));
    }
    for (key, value) in &options.computed {
        let Expr::Path(path) = value else { continue };
        let Some(word) = path.path.get_ident().filter(|word| function.binding(word).is_none()) else { continue };
        let names = if key == "jitter" { grammar::JITTER_NAMES } else { grammar::BACKOFF_NAMES };
        if (key == "jitter" || key == "backoff") && names.iter().any(|name| word == name) {
            return Err(Error::new(word.span(), format!("this goes in quotes; write \"{word}\"")));
        }
    }
    Ok(())
}

fn combinations(options: &Options, function: &Function) -> Result<()> {
    let sync_timeout = "a blocking attempt cannot be cancelled, so `timeout` needs an async function; write \
                        `deadline = \"…\", attempt = attempt` and pass `attempt.time_left()` to the call that blocks";
    refuse_key(options, "timeout", !function.body.is_async, sync_timeout)?;
    let no_breaker = !options.has("breaker");
    refuse_key(options, "key", no_breaker, "`key` gives each value its own breaker state; add `breaker = \"name\"`")?;
    refuse_key(options, "open_error", no_breaker, "`open_error` needs a breaker; add `breaker = \"name\"`")?;
    refuse_key(
        options,
        "timeout_error",
        !options.has("timeout"),
        "`timeout_error` needs a timeout; add `timeout = \"2s\"`",
    )?;
    for key in ["on", "except"] {
        let fix = format!(
            "`None` is this function's only failure, so `{key}` has nothing to match; remove it, or return a `Result`"
        );
        refuse_key(options, key, function.output.is_option && !options.has("timeout"), &fix)?;
    }
    Ok(())
}

fn closures(options: &Options, function: &Function) -> Result<()> {
    let hooks = [
        ("when", &options.when, "|error|", 1),
        ("until", &options.until, "|value|", 1),
        ("on_retry", &options.on_retry, "|error, info|", 2),
        ("open_error", &options.open_error, "|open|", 1),
        ("timeout_error", &options.timeout_error, "|timed_out|", 1),
        ("chaos_error", &options.chaos_error, "|fault|", 1),
        ("fallback", &options.fallback, "|error|", 1),
    ];
    for (key, hook, parameters, count) in hooks {
        let Some(Expr::Closure(closure)) = hook else { continue };
        if closure.inputs.len() != count {
            let fix = format!("write `{key} = {parameters} …`, with `_` for what you do not need");
            return Err(Error::new(closure.inputs_begin.span, fix));
        }
        let keyword = match (&closure.asyncness, &*closure.body) {
            (Some(keyword), _) => keyword,
            (None, Expr::Async(block)) => &block.async_token,
            _ => continue,
        };
        if key != "fallback" {
            let fix =
                format!("`{key}` cannot be async; await in the body instead, where `attempt.number()` tells a retry");
            return Err(Error::new(keyword.span, fix));
        }
        if !function.body.is_async {
            return Err(Error::new(keyword.span, "an async fallback needs an async function; remove `async`"));
        }
    }
    Ok(())
}

fn arguments(options: &Options, function: &Function) -> Result<()> {
    let listed: Vec<&Ident> = options.clone.iter().chain(&options.keep).collect();
    for (index, name) in listed.iter().copied().enumerate() {
        let is_cloned = index < options.clone.len();
        let refuse = |fix: String| Err(Error::new(name.span(), fix));
        if name == "self" {
            return refuse("`self` always keeps its changes; for a copy, write `self.clone()` in the body".to_owned());
        }
        let Some(binding) = function.binding(name) else { return refuse(unknown_argument(name, function)) };
        if listed[..index].contains(&name) {
            return refuse(format!("`{name}` is listed twice; name it once, in `clone` or in `keep`"));
        }
        if is_cloned && binding.passing == Passing::MutableReference {
            return refuse(format!(
                "`{name}` is a `&mut` reference, which cannot be cloned; copy what it points to in the body"
            ));
        }
        if !is_cloned && binding.mutability.is_none() {
            return refuse(format!(
                "`keep` is for by-value `mut` arguments; declare `mut {name}`, or remove it from `keep`"
            ));
        }
    }
    let is_undeclared = |binding: &&Binding| {
        binding.mutability.is_some()
            && binding.passing == Passing::Value
            && !binding.is_receiver
            && !listed.contains(&&binding.name)
            && (!function.body.is_returned_future
                || mentions(function.body.attempt.stream(), &binding.name.to_string()))
    };
    function.visible_bindings().find(is_undeclared).map_or(Ok(()), |Binding { name, mutability, .. }| {
        let fix = format!(
            "a retry would see what the failed attempt did to `{name}`; add `clone({name})` to start each attempt \
             from the original, or `keep({name})` to carry the changes over"
        );
        Err(Error::new_spanned(quote::quote!(#mutability #name), fix))
    })
}

fn unknown_argument(name: &Ident, function: &Function) -> String {
    let known: Vec<_> = function.bindings.iter().filter(|b| !b.is_receiver).map(|b| b.name.to_string()).collect();
    let known: Vec<_> = known.iter().map(String::as_str).collect();
    let fix = match grammar::nearest(&name.to_string(), &known) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "remove it".to_owned(),
        None => format!("use one of `{}`", known.join("`, `")),
    };
    format!("`{name}` is not an argument of this function; {fix}")
}
