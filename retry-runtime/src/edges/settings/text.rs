//! Splits `max = 3, base = "1s"` into pairs, however it was typed.

use super::{Pair, SettingsError, check_length};

const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
const BYTE_ORDER_MARK: char = '\u{feff}';

pub(crate) fn pairs(text: &str) -> Result<Vec<Pair>, SettingsError> {
    check_length(text)?;
    let lines = unquote(text.trim_start_matches(BYTE_ORDER_MARK)).split(['\n', '\r']);
    let items = lines.flat_map(split_at_commas).filter(|item| !item.trim().is_empty());
    items.map(pair).collect()
}

/// A comma between two digits stays in its value, where it is refused with a better message than a stray item gets.
fn split_at_commas(line: &str) -> impl Iterator<Item = &str> {
    let is_digit = |c: char| c.is_ascii_digit();
    let commas = line.match_indices(',').map(|(at, _)| at);
    let ends = commas.filter(move |at| !(line[..*at].ends_with(is_digit) && line[at + 1..].starts_with(is_digit)));
    ends.chain([line.len()]).scan(0, |start, end| Some(&line[std::mem::replace(start, end + 1)..end]))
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
