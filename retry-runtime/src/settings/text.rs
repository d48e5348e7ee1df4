//! Splits `max = 3, base = "1s"` into pairs, however it was typed.

use super::{Pair, SettingsError, check_length};

const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
const BYTE_ORDER_MARK: char = '\u{feff}';

pub(crate) fn pairs(text: &str) -> Result<Vec<Pair>, SettingsError> {
    check_length(text)?;
    let text = unquote(text.trim_start_matches(BYTE_ORDER_MARK));
    let (mut pairs, mut start, mut is_in_list) = (Vec::new(), 0, false);
    for end in 0..=text.len() {
        is_in_list = match text.as_bytes().get(end) {
            Some(b'[') => true,
            Some(b']') | None => false,
            _ => is_in_list,
        };
        if !is_in_list && ends_item(text.as_bytes(), end) {
            let item = &text[std::mem::replace(&mut start, end + 1)..end];
            if !item.trim().is_empty() {
                pairs.push(pair(item)?);
            }
        }
    }
    Ok(pairs)
}

/// A comma between two digits stays in its value, where it is refused with a better message than a stray item gets.
fn ends_item(text: &[u8], at: usize) -> bool {
    match text.split_at(at) {
        ([.., b'0'..=b'9'], [b',', b'0'..=b'9', ..]) => false,
        (_, rest) => matches!(rest, [] | [b',' | b'\n' | b'\r', ..]),
    }
}

fn pair(item: &str) -> Result<Pair, SettingsError> {
    match item.split_once('=') {
        Some((_, value)) if value.replace("..=", "").contains('=') => {
            Err(SettingsError::about(item.trim(), "put a comma between options"))
        }
        Some((key, value)) => Ok(Pair::new(key, value)),
        None => Err(SettingsError::about(item.trim(), "write `key = value`, such as `max = 3`")),
    }
}

/// Takes off the spaces, and one pair of quotes that encloses the whole.
pub(super) fn unquote(text: &str) -> &str {
    let text = text.trim();
    let inside = |&(open, close): &(char, char)| {
        text.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(close))
    };
    QUOTES.iter().find_map(inside).unwrap_or(text).trim()
}
