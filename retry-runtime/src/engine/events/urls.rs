//! Keeps the secrets in URLs out of an error's text.

/// Cuts each URL down to its scheme, host and port.
pub(super) fn cut_down(text: &str) -> String {
    // JSON may escape each slash.
    let text = text.replace("\\/", "/");
    let mut text = text.as_str();
    let mut safe = String::new();
    while let Some((before, rest)) = text.split_once("://") {
        let (url, after) = rest.split_at(length(rest));
        safe.extend([
            before,
            "://",
            host_and_port(url, before).unwrap_or_default(),
        ]);
        text = after;
    }
    (safe + text)
        .split_inclusive([' ', '"', '\n'])
        .flat_map(without_parameters)
        .collect()
}

/// A path with a query has no `://` to be known by.
fn without_parameters(word: &str) -> [&str; 2] {
    let query = word
        .find(['?', '&'])
        .filter(|start| word[*start..].contains('='));
    let end = word
        .trim_end_matches([' ', '"', '\n', ')', ',', '.', ':'])
        .len();
    [&word[..query.unwrap_or(end).min(end)], &word[end..]]
}

/// A URL ends at a space or a quote, without the punctuation of the sentence around it.
fn length(rest: &str) -> usize {
    let end_from = |start: usize| {
        rest[start..]
            .find(|c: char| c.is_whitespace() || c == '"')
            .map_or(rest.len(), |length| start + length)
    };
    let mut end = end_from(0);
    // What is no host can be a user, and the start of a password that has a space or a quote in it.
    if !rest[..end].contains('@')
        && authority(&rest[..end]).contains(':')
        && host(authority(&rest[..end])).is_none()
    {
        end = rest
            .lines()
            .next()
            .and_then(|line| line.rfind('@'))
            .map_or(end, end_from)
            .max(end);
    }
    rest[..end]
        .trim_end_matches([')', ',', '.', ':', ';', '\'', '`', '>', '}'])
        .len()
}

fn authority(url: &str) -> &str {
    url.split(['/', '?', '#', ';', '\\'])
        .next()
        .unwrap_or_default()
}

/// `None` where a part of a password could pass for them.
fn host_and_port<'a>(url: &'a str, before: &str) -> Option<&'a str> {
    let authority = authority(url);
    // A database's URL is often typed with a bare `/` or `#` in its password. An HTTP client would
    // not have read it so.
    let is_web = ["http", "https", "ws", "wss"]
        .iter()
        .any(|scheme| before.ends_with(scheme));
    if url[authority.len()..].contains('@') && !is_web {
        return None;
    }
    host(authority.rsplit('@').next()?)
}

fn host(text: &str) -> Option<&str> {
    let is_host = |one: &str| {
        let (name, port) = one
            .rsplit_once(':')
            .filter(|(_, port)| !port.contains(']'))
            .unwrap_or((one, "0"));
        let is_address = name.starts_with('[') && name.ends_with(']');
        port.parse::<u16>().is_ok()
            && (is_address
                || name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-._".contains(c)))
    };
    let text = text.trim_end_matches([')', ',', '.', ':', '\'', '`', '>', '}']);
    text.split(',').all(is_host).then_some(text)
}
