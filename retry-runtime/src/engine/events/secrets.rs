//! Keeps passwords and tokens out of an error's text, where they stand outside a URL.

use super::search::Search;

/// The endings of names whose value is a secret, in lower case and without `_` or `-`.
const PASSWORDS: &[&str] = &["password", "passwd", "passphrase", "pwd", "pass"];
const OTHER_SECRETS: &[&str] = &[
    "accesskey",
    "accountkey",
    "apikey",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "privatekey",
    "secret",
    "secretkey",
    "signature",
    "token",
];

/// The starts by which a token shows what it is: a JSON Web Token, and the keys of OpenAI and
/// Anthropic, Stripe, GitHub, GitLab, Slack and Google.
const TOKEN_STARTS: &[&str] = &[
    "eyJ",
    "sk-",
    "sk_live_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AIza",
    "ya29.",
];
/// A shorter word is more likely to be prose than a token.
const SHORTEST_TOKEN: usize = 16;

pub(super) fn without_secrets(text: &str) -> String {
    without_named_values(text).keep_of_words(&[' ', '"', '\'', '\n'], without_user_and_password)
}

/// Drops the value of `password = …`, `"api_key": "…"` and their like, the token after `Bearer`,
/// and all but the start of a token that names its own kind.
fn without_named_values(mut text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    while let Some(start) = text.bytes().position(is_in_name) {
        let from_name = &text[start..];
        let (kept, dropped) = token_of_known_kind(from_name).unwrap_or_else(|| {
            let (name, rest) = from_name.split_at(start_while(from_name, is_in_name).len());
            let (lead, secret) = secret_after(name, rest).unwrap_or_default();
            (name.len() + lead, secret)
        });
        safe.push_str(&text[..start + kept]);
        text = &from_name[kept + dropped..];
    }
    safe + text
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

/// The start of the text whose bytes are all wanted. Only ASCII may be.
fn start_while(text: &str, is_wanted: impl Fn(u8) -> bool) -> &str {
    &text[..text.bytes().take_while(|byte| is_wanted(*byte)).count()]
}

/// For the token with which the text begins: the length of its start, and that of its rest.
fn token_of_known_kind(text: &str) -> Option<(usize, usize)> {
    let kind = TOKEN_STARTS.iter().find(|kind| text.starts_with(*kind))?;
    Some((kind.len(), token_length(text)? - kind.len()))
}

/// `None` unless the text begins with a long word that has a digit in it, as no prose does.
fn token_length(text: &str) -> Option<usize> {
    let word = start_while(text, |byte| is_in_name(byte) || byte == b'.').trim_end_any(&['.']);
    (word.len() >= SHORTEST_TOKEN && word.bytes().any(|byte| byte.is_ascii_digit()))
        .then_some(word.len())
}

/// The letters of a name from its last, in lower case and without `_` or `-`.
fn backwards(name: &str) -> impl Iterator<Item = u8> {
    let letters = name.bytes().rev().filter(u8::is_ascii_alphanumeric);
    letters.map(|letter| letter.to_ascii_lowercase())
}

#[inline(never)]
fn is(name: &str, word: &str) -> bool {
    backwards(name).eq(word.bytes().rev())
}

#[inline(never)]
fn ends_in(name: &str, endings: &[&str]) -> bool {
    let ends_in = |ending: &&str| backwards(name).take(ending.len()).eq(ending.bytes().rev());
    endings.iter().any(ends_in)
}

/// The length of what leads from this name to a secret, and the length of that secret.
fn secret_after(name: &str, rest: &str) -> Option<(usize, usize)> {
    let value = if is(name, "bearer") {
        bearer_token(rest)?
    // SQL has `IDENTIFIED BY '…'` and `PASSWORD '…'`.
    } else if is(name, "identified") {
        rest.strip_prefix(" BY ").or(rest.strip_prefix(" by "))?
    } else if rest.starts_with(" '") && is(name, "password") {
        &rest[1..]
    } else {
        value_of(name, rest)?
    };
    let length = quoted_length(value).unwrap_or_else(|| {
        // A header's value has several words.
        if ends_in(name, &["authorization", "cookie"]) {
            value.up_to(&['\n', '\r', '"']).len()
        } else {
            unquoted(value).len()
        }
    });
    Some((rest.len() - value.len(), length))
}

/// The text from the token on. A short word in small letters is prose, as in "missing Bearer
/// token".
fn bearer_token(rest: &str) -> Option<&str> {
    let token = rest.strip_prefix(' ')?.trim_start_any(&[' ']);
    let word = unquoted(token).trim_end_any(&[',', '.', ':', ')']);
    let is_prose = word.len() < SHORTEST_TOKEN && word.bytes().all(|it| it.is_ascii_lowercase());
    (!is_prose).then_some(token)
}

/// The text from the value on, if the name is that of a secret.
fn value_of<'a>(name: &str, rest: &'a str) -> Option<&'a str> {
    let separator = rest
        .trim_start_any(&['\\', '"', '\'', ')'])
        .trim_start_any(&[' ']);
    let value = separator
        .strip_prefix("=>")
        .or(separator.strip_prefix('='))
        .or(separator.strip_prefix(':'))?
        .trim_start_any(&[' ']);
    let is_password = ends_in(name, PASSWORDS) && !ends_in(name, &["bypass"]);
    if !is_password && !ends_in(name, OTHER_SECRETS) {
        return None;
    }
    let value = value.strip_prefix("Some(").unwrap_or(value);
    // A colon also ends a phrase, as in "invalid token: it has expired".
    let is_header =
        name.has('_') || name.has('-') || is(name, "authorization") || is(name, "cookie");
    let is_surely_value = separator.starts_with('=')
        || is_password
        || is_header
        || quoted_length(value).or(token_length(value)).is_some();
    (is_surely_value && !separator.starts_with("::")).then_some(value)
}

/// With its quotes, which may themselves be escaped. ODBC uses braces. One that is never closed
/// takes the rest.
fn quoted_length(value: &str) -> Option<usize> {
    const QUOTES: &[(&str, &str)] = &[("\\\"", "\\\""), ("\"", "\""), ("'", "'"), ("{", "}")];
    let (open, close) = QUOTES.iter().find(|(open, _)| value.starts_with(open))?;
    let mut at = open.len();
    while let Some(found) = value[at..].find_text(close) {
        let inside = &value[..at + found];
        let is_escaped = (inside.len() - inside.trim_end_any(&['\\']).len()) % 2 == 1;
        at += found + close.len();
        // A quote is also escaped by writing it twice.
        if value[at..].starts_with(close) {
            at += close.len();
        } else if !is_escaped {
            return Some(at);
        }
    }
    Some(value.len())
}

/// Up to a space or, in a string such as `Uid=sa;Pwd=two words;`, up to the semicolon.
fn unquoted(value: &str) -> &str {
    let pair = value.up_to(&[';', '\n', '=']);
    if value[pair.len()..].starts_with(';') {
        pair
    } else {
        value.up_to(&[' ', ';', '\n', '\r', '\t'])
    }
}

/// `user:password@tcp(host)/database` has no scheme.
fn without_user_and_password(word: &str) -> [&str; 2] {
    match word.rfind_any(&['@']).filter(|at| word[..*at].has(':')) {
        Some(at) => [
            &word[..word.len() - word.trim_start_any(&['(', '[', '`', '<']).len()],
            &word[at + 1..],
        ],
        None => [word, ""],
    }
}
