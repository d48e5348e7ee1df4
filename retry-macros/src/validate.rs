//! Refuses options that contradict each other or the operation. After this, expansion cannot fail.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use syn::{Error, Expr, Result};

use crate::build::Build;
use crate::function::Function;
use crate::operation::{Binding, Operation};
use crate::options::{Hedge, Jitter, Kind, Options, Spec, Value, WITHOUT_STD, grammar};
use crate::tokens::{is_punct, is_word, starts_upper};
use crate::used_up::Place;

pub(crate) fn check(options: &Options, operation: &Operation, build: Build) -> Result<()> {
    if build == Build::WithoutStd {
        without_std(options)?;
    }
    policy(options, operation)?;
    combinations(options, operation)?;
    lifetime(options, operation)?;
    unbound_attempt(options, operation)?;
    transaction(options, operation)?;
    hedge(options, operation)?;
    closures(options, operation)?;
    listed_arguments(options, operation)
}

/// What is wrong with an impl's defaults, whichever method takes them.
pub(crate) fn check_defaults(defaults: &Options, build: Build) -> Result<()> {
    if build == Build::WithoutStd {
        keys_without_std(defaults)?;
    }
    let any_method = Function::parse(quote::quote!(
        async fn method(&self) -> Result<(), ()> {}
    ))?;
    policy(defaults, &any_method.operation)?;
    closures(defaults, &any_method.operation)
}

/// Points at the key, if that option was given and `is_wrong`.
pub(crate) fn refuse_key(options: &Options, key: &str, is_wrong: bool, fix: &str) -> Result<()> {
    match options.written(key) {
        Some((key, _)) if is_wrong => Err(Error::new(key.span(), fix)),
        _ => Ok(()),
    }
}

fn keys_without_std(options: &Options) -> Result<()> {
    for Spec { key, .. } in options.specs() {
        let fix = format!(
            "`{key}` needs the feature `std` of retry-runtime; switch that on, or remove `{key}`"
        );
        refuse_key(
            options,
            key,
            !WITHOUT_STD.split(' ').any(|allowed| allowed == *key),
            &fix,
        )?;
    }
    Ok(())
}

fn without_std(options: &Options) -> Result<()> {
    keys_without_std(options)?;
    let has_jitter = match options.literals.jitter {
        Some(jitter) => !matches!(jitter, Jitter::None),
        None => options.own_backoff.is_none() || options.has("jitter"),
    };
    let fix = if !options.has("sleep") {
        "without the feature `std` there is no timer; add `sleep = |wait| …`"
    } else if has_jitter && options.seed.is_none() {
        "without the feature `std` there is no randomness for jitter; add `seed = …`, with a `u64` \
         that differs between devices, or write `jitter = \"none\"`"
    } else {
        return Ok(());
    };
    Err(Error::new(Span::call_site(), fix))
}

fn policy(options: &Options, operation: &Operation) -> Result<()> {
    refuse_key(
        options,
        "attempts",
        options.has("max"),
        grammar::MAX_WITH_ATTEMPTS,
    )?;
    refuse_key(
        options,
        "factor",
        options.literals.has_no_factor(),
        grammar::FACTOR_WITHOUT_GROWTH,
    )?;
    for key in ["base", "factor"] {
        let fix = format!(
            "the closure of `backoff` gives the waits, so `{key}` would do nothing; remove it"
        );
        refuse_key(options, key, options.own_backoff.is_some(), &fix)?;
    }
    let has_default_base = options.literals.base.is_none()
        && !options.has("base")
        && !options.has("policy")
        && options.own_backoff.is_none();
    let implied_base = has_default_base.then_some(grammar::DEFAULT_BASE);
    if let Some((key, fix)) = options.literals.conflict(implied_base) {
        return Err(Error::new_spanned(
            options.written(key).map(|(_, value)| value),
            fix,
        ));
    }
    for (key, value) in &options.computed {
        let Expr::Path(path) = value else { continue };
        let Some(word) = path
            .path
            .get_ident()
            .filter(|word| operation.bindings_of(word).next().is_none())
        else {
            continue;
        };
        let names = if key == "jitter" {
            grammar::JITTER_NAMES
        } else {
            grammar::BACKOFF_NAMES
        };
        let is_word =
            (key == "jitter" || key == "backoff") && names.iter().any(|name| word == name);
        // Around a closure, it may be a local.
        if is_word && operation.name.is_some() {
            return Err(Error::new(
                word.span(),
                format!("this goes in quotes; write \"{word}\""),
            ));
        }
    }
    Ok(())
}

fn combinations(options: &Options, operation: &Operation) -> Result<()> {
    let sync_timeout = "a blocking attempt cannot be cancelled, so `timeout` needs an async \
                        function; give the call that blocks a timeout of its own, such as its \
                        client's, and limit all the attempts together with `deadline = \"…\"`";
    refuse_key(options, "timeout", !operation.is_async, sync_timeout)?;
    let blocks =
        "`shutdown` cannot interrupt a `sleep` that blocks; remove one of them, or make this async";
    refuse_key(
        options,
        "sleep",
        !operation.is_async && options.has("shutdown"),
        blocks,
    )?;
    let is_misplaced = options.has("limiter") && !options.has("breaker");
    refuse_key(
        options,
        "key",
        is_misplaced,
        "`key` is for a breaker; for the limiter, write `limiter_key`",
    )?;
    for Spec { key, requires, .. } in options.specs() {
        requires.map_or(Ok(()), |(other, fix)| {
            refuse_key(options, key, !options.has(other), fix)
        })?;
    }
    let progresses = "`progressed()` says that a retry goes on from there, and `restore` would \
                      take it back to the start; write `keep(…)` in its place";
    refuse_key(
        options,
        "restore",
        options.attempt.is_some() && operation.calls("progressed"),
        progresses,
    )?;
    let has_key = operation.draws_key(options) && !options.may_be_idempotent();
    let after_key = "once its key is drawn, a call may have taken effect, so it never gets \
                     `fallback`; write `on_doubt = |error| …` in its place, and look there for \
                     what happened";
    refuse_key(
        options,
        "fallback",
        has_key && !options.has("on_doubt"),
        after_key,
    )?;
    let holds_values = options.has("until") || options.has("retry_ok");
    let fix = "a wait after a rejected value has no error to return; add `shutdown_error = || …`";
    let fix = &format!(
        "{fix}{}",
        if operation.name.is_none() {
            ", or give the closure the return type `Option<_>`"
        } else {
            ""
        }
    );
    refuse_key(
        options,
        "shutdown",
        holds_values && !options.has("shutdown_error") && !operation.output.is_option,
        fix,
    )?;
    for key in ["map_err", "until_error"] {
        let fix = format!(
            "`None` is this function's only failure, so `{key}` has no error to make; remove it, \
             or return a `Result`"
        );
        refuse_key(options, key, operation.output.is_option, &fix)?;
    }
    for key in ["on", "except"] {
        let fix = format!(
            "`None` is this function's only failure, so `{key}` has nothing to match; remove it, \
             or return a `Result`"
        );
        refuse_key(
            options,
            key,
            operation.output.is_option && !options.has("timeout"),
            &fix,
        )?;
    }
    Ok(())
}

fn lifetime(options: &Options, operation: &Operation) -> Result<()> {
    if operation.cursor.is_some() {
        return Ok(());
    }
    refuse_key(
        options,
        "endless",
        true,
        "`endless` is for `resuming!`; for a loop that does new work, write `worker = true`",
    )?;
    let shared_key = "a worker's key would be the same for all its work, and the server would \
                      drop all but the first request; move the request and its key to a \
                      `#[retry]` function that the worker calls";
    refuse_key(
        options,
        "worker",
        options.is_worker == Some(true) && operation.draws_key(options),
        shared_key,
    )?;
    let fix = "a commit in an attempt would end this loop, unless it is a worker; add `worker = \
               true` if each attempt does new work, or `worker = false` if a retry repeats the \
               work of the last";
    refuse_key(options, "reset_after", options.is_worker.is_none(), fix)?;
    refuse_key(
        options,
        "shutdown",
        options.is_worker.is_none() && options.literals.is_forever,
        fix,
    )
}

/// Around a closure, the name may be that of an outer attempt.
fn unbound_attempt(options: &Options, operation: &Operation) -> Result<()> {
    let name = Ident::new("attempt", Span::call_site());
    let may_be_bound = operation.name.is_none()
        || options.has("attempt")
        || operation.bindings_of(&name).next().is_some();
    match first_use_of_attempt(operation.body.stream()).filter(|_| !may_be_bound) {
        Some(used) => Err(Error::new(
            used.span(),
            "the body has no `attempt` yet; add `attempt = attempt` to the attribute",
        )),
        None => Ok(()),
    }
}

/// The word `attempt`, if the body has it only before the methods of an `Attempt`, and so cannot
/// have bound it itself.
pub(crate) fn first_use_of_attempt(body: TokenStream) -> Option<Ident> {
    const METHODS: [&str; 9] = [
        "committing",
        "forbid_repeat",
        "idempotency_key",
        "make_last",
        "number",
        "progressed",
        "set_cost",
        "skip_commit",
        "time_left",
    ];
    fn collect(tokens: TokenStream, uses: &mut Vec<(Ident, bool)>) {
        let tokens = Vec::from_iter(tokens);
        for (at, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => collect(group.stream(), uses),
                TokenTree::Ident(word) if word == "attempt" => {
                    let is_field = at > 0 && is_punct(&tokens[at - 1], '.');
                    let is_receiver = matches!(&tokens[at + 1..], [dot, method, ..]
                        if is_punct(dot, '.') && METHODS.iter().any(|known| is_word(method, known)));
                    uses.push((word.clone(), is_receiver && !is_field));
                }
                _ => {}
            }
        }
    }
    let mut uses = Vec::new();
    collect(body, &mut uses);
    let is_unbound = uses.iter().all(|(_, is_receiver)| *is_receiver);
    uses.into_iter()
        .next()
        .map(|(word, _)| word)
        .filter(|_| is_unbound)
}

fn transaction(options: &Options, operation: &Operation) -> Result<()> {
    let is_one = options.has("transaction");
    refuse_key(
        options,
        "hedge",
        is_one,
        "a hedge would run the transaction twice at once; remove `hedge`",
    )?;
    for key in ["until", "retry_ok"] {
        let fix = format!(
            "every `Ok` is committed, so `{key}` could not retry one; return an `Err` in place of \
             a value to reject"
        );
        refuse_key(options, key, is_one, &fix)?;
    }
    let fix = "a commit can fail, so this needs a function that returns a `Result`";
    refuse_key(options, "transaction", operation.output.is_option, fix)
}

fn hedge(options: &Options, operation: &Operation) -> Result<()> {
    if !options.has("hedge") {
        return Ok(());
    }
    let sync = "a hedge runs beside the first attempt and the loser is dropped, which a blocking \
                attempt cannot be; make this async, or remove `hedge`";
    refuse_key(options, "hedge", !operation.is_async, sync)?;
    let is_too_late = matches!(
        (&options.hedge, &options.timeout),
        (Some(Value::Literal(Hedge::Delay(delay))), Some(Value::Literal(timeout))) if delay >= timeout
    );
    refuse_key(
        options,
        "hedge",
        is_too_late,
        "`timeout` ends the attempt before its hedge is due; shorten the delay",
    )?;
    let runs_once = options.literals.max == Some(0) || options.literals.attempts == Some(1);
    refuse_key(
        options,
        "hedge",
        runs_once,
        "a hedge uses one of the retries, and there are none; write `max = 1`",
    )?;
    let keep = "with `hedge`, two attempts run at once, so neither can carry changes over to the \
                other; use `clone(…)`";
    let is_changed = |kept: &Place| {
        operation
            .bindings_of(&kept.root)
            .any(|it| it.mutability.is_some() || it.is_ref_mut)
    };
    refuse_key(options, "keep", options.keep.iter().any(is_changed), keep)?;
    let restore = "with `hedge`, two attempts run at once, so they cannot share a reader or a \
                   collection; make one in the body";
    refuse_key(options, "restore", true, restore)?;
    let mut exclusive = operation
        .bindings
        .iter()
        .filter(|it| it.is_mutable_reference() || it.is_receiver && it.mutability.is_some());
    exclusive
        .find(|binding| may_change(operation.body.stream(), &binding.name))
        .map_or(Ok(()), |Binding { name, .. }| {
            let fix = format!(
                "with `hedge`, two attempts run at once, so they cannot both change `{name}`; \
                 take a shared reference, or if the body only reads it, write `let shared = \
                 &*{name};` there"
            );
            Err(Error::new(name.span(), fix))
        })
}

/// Whether `name` is used other than as `&*name`, `&name.field` or `name.field.clone()`.
fn may_change(tokens: TokenStream, name: &Ident) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Group(group) => may_change(group.stream(), name),
        TokenTree::Ident(word) if word == name => {
            let before = |back: usize, c| {
                at.checked_sub(back)
                    .is_some_and(|at| is_punct(&tokens[at], c))
            };
            let steps = tokens[at + 1..]
                .chunks_exact(2)
                .take_while(|step| is_punct(&step[0], '.'));
            let is_call = matches!(
                tokens.get(at + 1 + 2 * steps.clone().count()),
                Some(TokenTree::Group(_))
            );
            let is_borrowed = (before(1, '&') || before(1, '*') && before(2, '&')) && !is_call;
            !before(1, '.')
                && !is_borrowed
                && !steps.last().is_some_and(|step| is_word(&step[1], "clone"))
        }
        _ => false,
    })
}

fn closures(options: &Options, operation: &Operation) -> Result<()> {
    let hooks = options
        .hooks
        .iter()
        .map(|(spec, hook)| (&spec.key, spec.kind, hook));
    for (key, kind, hook) in hooks.chain(
        options
            .own_backoff
            .iter()
            .map(|hook| (&"backoff", Kind::Hook("|retry|"), hook)),
    ) {
        let (Kind::Hook(parameters), Expr::Closure(closure)) = (kind, hook) else {
            continue;
        };
        let wanted = parameters
            .split(['|', ','])
            .filter(|name| !name.is_empty())
            .count();
        if closure.inputs.len() != wanted {
            let unneeded = if wanted == 0 {
                ""
            } else {
                ", with `_` for what you do not need"
            };
            let fix = format!("write `{key} = {parameters} …`{unneeded}");
            return Err(Error::new(closure.inputs_begin.span, fix));
        }
        let keyword = match (&closure.asyncness, &*closure.body) {
            (Some(keyword), _) => keyword,
            (None, Expr::Async(block)) => &block.async_token,
            _ => continue,
        };
        if !["fallback", "on_doubt", "sleep"].contains(key) {
            let fix = format!(
                "`{key}` cannot be async; await in the body instead, where `attempt.number()` \
                 tells a retry"
            );
            return Err(Error::new(keyword.span, fix));
        }
        if !operation.is_async {
            return Err(Error::new(
                keyword.span,
                format!("an async {key} needs an async function; remove `async`"),
            ));
        }
    }
    Ok(())
}

fn listed_arguments(options: &Options, operation: &Operation) -> Result<()> {
    let cloned = Vec::from_iter(options.clone.iter().map(Place::whole));
    let listed = Vec::from_iter(cloned.iter().chain(&options.restore).chain(&options.keep));
    for (index, &place @ Place { root: name, .. }) in listed.iter().enumerate() {
        let refuse = |fix: String| Err(Error::new(name.span(), fix));
        let is_kept = index >= cloned.len() + options.restore.len();
        if name == "self" && index < cloned.len() {
            return refuse(
                "`self` cannot be bound anew; write `restore(self)`, or `self.clone()` in the body"
                    .to_owned(),
            );
        }
        if name == "self" && operation.name.is_some() && operation.receiver().is_none() {
            return refuse("this function has no `self`; remove it".to_owned());
        }
        let mut bindings = operation.bindings_of(name).peekable();
        let is_static = is_kept && starts_upper(name);
        if name != "self" && !is_static && operation.name.is_some() && bindings.peek().is_none() {
            return refuse(unknown_argument(name, operation));
        }
        if listed[..index].contains(&place) {
            return refuse(format!(
                "`{place}` is listed twice; name it once, in `clone`, `keep` or `restore`"
            ));
        }
        if let Some(other) = listed[..index]
            .iter()
            .find(|other| !is_kept && (place.contains(other) || other.contains(place)))
        {
            return refuse(format!(
                "`{place}` and `{other}` overlap; name only one of them"
            ));
        }
        if index < options.clone.len() && bindings.all(Binding::is_mutable_reference) {
            return refuse(format!(
                "`{name}` is a `&mut` reference, which cannot be cloned; write `restore({name})`, \
                 or copy what it points to in the body"
            ));
        }
    }
    Ok(())
}

fn unknown_argument(name: &Ident, operation: &Operation) -> String {
    let mut known = Vec::new();
    for binding in &operation.bindings {
        known.extend((!binding.is_receiver).then(|| binding.name.to_string()));
    }
    let known: Vec<_> = known.iter().map(String::as_str).collect();
    let fix = match grammar::nearest(&name.to_string(), &known) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "remove it".to_owned(),
        None => format!("use one of `{}`", known.join("`, `")),
    };
    format!("`{name}` is not an argument of this function; {fix}")
}
