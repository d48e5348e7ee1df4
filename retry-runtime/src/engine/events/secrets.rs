//! Keeps passwords and tokens out of an error's text, where they stand outside a URL.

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
    let text = without_named_values(text);
    text.split_inclusive([' ', '"', '\'', '\n'])
        .flat_map(without_user_and_password)
        .collect()
}

/// Drops the value of `password = …`, `"api_key": "…"` and their like, the token after `Bearer`,
/// and all but the start of a token that names its own kind.
fn without_named_values(mut text: &str) -> String {
    let mut safe = String::new();
    while let Some(start) = text.find(is_in_name) {
        if let Some((kind, length)) = token_of_known_kind(&text[start..]) {
            safe.extend([&text[..start], kind]);
            text = &text[start + length..];
            continue;
        }
        let end = text[start..]
            .find(|c| !is_in_name(c))
            .map_or(text.len(), |length| start + length);
        let (name, rest) = (&text[start..end], &text[end..]);
        let (kept, dropped) = secret_after(name, rest).unwrap_or_default();
        safe.push_str(&text[..end + kept]);
        text = &rest[kept + dropped..];
    }
    safe + text
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The start and the whole length of the token with which the text begins.
fn token_of_known_kind(text: &str) -> Option<(&'static str, usize)> {
    let kind = TOKEN_STARTS.iter().find(|kind| text.starts_with(*kind))?;
    Some((kind, token_length(text)?))
}

/// `None` unless the text begins with a long word that has a digit in it, as no prose does.
fn token_length(text: &str) -> Option<usize> {
    let word = text.split(|c| !is_in_name(c) && c != '.').next()?;
    let word = word.trim_end_matches('.');
    (word.len() >= SHORTEST_TOKEN && word.contains(|c: char| c.is_ascii_digit()))
        .then_some(word.len())
}

/// The length of what leads from this name to a secret, and the length of that secret.
fn secret_after(name: &str, rest: &str) -> Option<(usize, usize)> {
    let plain = name.to_ascii_lowercase().replace(['_', '-'], "");
    let value = match plain.as_str() {
        "bearer" => bearer_token(rest)?,
        // SQL has `IDENTIFIED BY '…'` and `PASSWORD '…'`.
        "identified" => rest.strip_prefix(" BY ").or(rest.strip_prefix(" by "))?,
        "password" if rest.starts_with(" '") => &rest[1..],
        _ => value_of(name, &plain, rest)?,
    };
    let length = match plain.ends_with("authorization") || plain.ends_with("cookie") {
        // A header's value has several words.
        true => quoted_length(value)
            .unwrap_or_else(|| value.find(['\n', '\r', '"']).unwrap_or(value.len())),
        false => quoted_length(value).unwrap_or_else(|| unquoted_length(value)),
    };
    Some((rest.len() - value.len(), length))
}

/// The text from the token on. A short word in small letters is prose, as in "missing Bearer
/// token".
fn bearer_token(rest: &str) -> Option<&str> {
    let token = rest.strip_prefix(' ')?.trim_start_matches(' ');
    let word = token[..unquoted_length(token)].trim_end_matches([',', '.', ':', ')']);
    (word.len() >= SHORTEST_TOKEN || !word.chars().all(|c| c.is_ascii_lowercase())).then_some(token)
}

/// The text from the value on, if the name is that of a secret.
fn value_of<'a>(name: &str, plain: &str, rest: &'a str) -> Option<&'a str> {
    let is_password =
        PASSWORDS.iter().any(|ending| plain.ends_with(ending)) && !plain.ends_with("bypass");
    if !is_password && !OTHER_SECRETS.iter().any(|ending| plain.ends_with(ending)) {
        return None;
    }
    let separator = rest
        .trim_start_matches(['\\', '"', '\'', ')'])
        .trim_start_matches(' ');
    let value = separator
        .strip_prefix("=>")
        .or(separator.strip_prefix(['=', ':']))?
        .trim_start_matches(' ');
    let value = value.strip_prefix("Some(").unwrap_or(value);
    // A colon also ends a phrase, as in "invalid token: it has expired".
    let is_header = name.contains(['_', '-']) || plain == "authorization" || plain == "cookie";
    let is_surely_value = separator.starts_with('=')
        || is_password
        || is_header
        || quoted_length(value).or(token_length(value)).is_some();
    (is_surely_value && !separator.starts_with("::")).then_some(value)
}

/// With its quotes, which may themselves be escaped. ODBC uses braces. One that is never closed
/// takes the rest.
fn quoted_length(value: &str) -> Option<usize> {
    let (open, close) = [("\\\"", "\\\""), ("\"", "\""), ("'", "'"), ("{", "}")]
        .into_iter()
        .find(|(open, _)| value.starts_with(open))?;
    let mut at = open.len();
    while let Some(found) = value[at..].find(close) {
        let is_escaped = (at + found - value[..at + found].trim_end_matches('\\').len()) % 2 == 1;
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
fn unquoted_length(value: &str) -> usize {
    let pair = value
        .find([';', '\n', '='])
        .filter(|end| value[*end..].starts_with(';'));
    pair.or(value.find([' ', ';', '\n', '\r', '\t']))
        .unwrap_or(value.len())
}

/// `user:password@tcp(host)/database` has no scheme.
fn without_user_and_password(word: &str) -> [&str; 2] {
    match word.rfind('@').filter(|at| word[..*at].contains(':')) {
        Some(at) => [
            &word[..word.len() - word.trim_start_matches(['(', '[', '`', '<']).len()],
            &word[at + 1..],
        ],
        None => [word, ""],
    }
}
