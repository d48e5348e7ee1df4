//! Keeps the secrets in URLs out of an error's text.

use super::search::Search;

/// Cuts each URL down to its scheme, host and port.
pub(super) fn cut_down(text: &str) -> String {
    let text = with_plain_slashes(text);
    let mut text = text.as_str();
    let mut safe = String::with_capacity(text.len());
    while let Some(end_of_scheme) = text.find_text("://") {
        let (start, rest) = text.split_at(end_of_scheme + "://".len());
        let (url, after) = rest.split_at(length(rest));
        safe.push_str(start);
        safe.push_str(host_and_port(url, start).unwrap_or_default());
        text = after;
    }
    (safe + text).keep_of_words(&[' ', '"', '\n'], without_parameters)
}

/// JSON may escape each slash.
fn with_plain_slashes(text: &str) -> String {
    text.keep_of_words(&['/'], |part| match part.strip_suffix("\\/") {
        Some(before) => [before, "/"],
        None => [part, ""],
    })
}

/// A path with a query has no `://` to be known by.
fn without_parameters(word: &str) -> [&str; 2] {
    let query = word
        .find_any(&['?', '&'])
        .filter(|start| word[*start..].has('='));
    let end = word
        .trim_end_any(&[' ', '"', '\n', ')', ',', '.', ':'])
        .len();
    [&word[..query.unwrap_or(end).min(end)], &word[end..]]
}

/// A URL ends at a space or a quote, without the punctuation of the sentence around it.
fn length(rest: &str) -> usize {
    let mut url = up_to_space_or_quote(rest, 0);
    // What is no host can be a user, and the start of a password that has a space or a quote in it.
    if !url.has('@') && authority(url).has(':') && host(authority(url)).is_none() {
        if let Some(at) = rest.up_to(&['\n']).rfind_any(&['@']) {
            url = up_to_space_or_quote(rest, at);
        }
    }
    url.trim_end_any(&[')', ',', '.', ':', ';', '\'', '`', '>', '}'])
        .len()
}

/// The search begins at `start`.
fn up_to_space_or_quote(text: &str, start: usize) -> &str {
    let found = text[start..].find(|c: char| c.is_whitespace() || c == '"');
    found.map_or(text, |length| &text[..start + length])
}

fn authority(url: &str) -> &str {
    url.up_to(&['/', '?', '#', ';', '\\'])
}

/// `None` where a part of a password could pass for them. `before` ends with the URL's `://`.
fn host_and_port<'a>(url: &'a str, before: &str) -> Option<&'a str> {
    let authority = authority(url);
    // A database's URL is often typed with a bare `/` or `#` in its password. An HTTP client would
    // not have read it so.
    let is_web = ["http://", "https://", "ws://", "wss://"]
        .iter()
        .any(|scheme| before.ends_with(scheme));
    if url[authority.len()..].has('@') && !is_web {
        return None;
    }
    host(&authority[authority.rfind_any(&['@']).map_or(0, |at| at + 1)..])
}

/// It may be a list of hosts.
fn host(text: &str) -> Option<&str> {
    let text = text.trim_end_any(&[')', ',', '.', ':', '\'', '`', '>', '}']);
    text.split(',').all(is_host).then_some(text)
}

fn is_host(text: &str) -> bool {
    let (name, port) = match text.rfind_any(&[':']) {
        Some(colon) if !text[colon..].has(']') => (&text[..colon], &text[colon + 1..]),
        _ => (text, "0"),
    };
    let is_address = name.starts_with('[') && name.ends_with(']');
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '.' | '_');
    port.parse::<u16>().is_ok() && (is_address || name.chars().all(is_in_name))
}
