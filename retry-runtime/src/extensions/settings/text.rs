//! Splits `max = 3, base = "1s"` into pairs, however it was typed.

use super::error::{SettingsError, check_length};

const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
const BYTE_ORDER_MARK: char = '\u{feff}';

/// One `key = value`, from a policy's text or from a table in a file.
pub(crate) struct Pair {
    pub(crate) key: String,
    pub(crate) value: String,
}

impl Pair {
    pub(crate) fn new(key: &str, value: &str) -> Self {
        Self {
            key: normal_key(key),
            value: unquote(value).to_owned(),
        }
    }

    pub(crate) fn refuse(&self, fix: &str) -> SettingsError {
        SettingsError::about(&format!("{} = {}", self.key, self.value), fix)
    }
}

pub(crate) fn normal_key(key: &str) -> String {
    unquote(key).to_lowercase().replace('-', "_")
}

/// Hands each pair to `set`, whose error is the fix, and refuses a key that comes twice.
pub(crate) fn read_each(
    pairs: &[Pair],
    mut set: impl FnMut(&str, &str) -> Result<(), String>,
) -> Result<(), SettingsError> {
    for (index, pair) in pairs.iter().enumerate() {
        if pairs[..index].iter().any(|earlier| earlier.key == pair.key) {
            return Err(pair.refuse("this key is given twice; keep one"));
        }
        set(&pair.key, &pair.value).map_err(|fix| pair.refuse(&fix))?;
    }
    Ok(())
}

/// Refuses the pair with this key, for a fault that only shows once all pairs are read.
pub(crate) fn refuse_key(pairs: &[Pair], key: &str, fix: &str) -> SettingsError {
    pairs
        .iter()
        .find(|pair| pair.key == key)
        .map_or_else(|| SettingsError::about(key, fix), |pair| pair.refuse(fix))
}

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

/// A comma between two digits stays in its value, where it is refused with a better message than a
/// stray item gets.
fn ends_item(text: &[u8], at: usize) -> bool {
    match text.split_at(at) {
        ([.., b'0'..=b'9'], [b',', b'0'..=b'9', ..]) => false,
        (_, rest) => matches!(rest, [] | [b',' | b'\n' | b'\r', ..]),
    }
}

fn pair(item: &str) -> Result<Pair, SettingsError> {
    match item.split_once('=') {
        Some((_, value)) if value.replace("..=", "").contains('=') => Err(SettingsError::about(
            item.trim(),
            "put a comma between options",
        )),
        Some((key, value)) => Ok(Pair::new(key, value)),
        None => Err(SettingsError::about(
            item.trim(),
            "write `key = value`, such as `max = 3`",
        )),
    }
}

/// Takes off the spaces, and one pair of quotes that encloses the whole.
pub(crate) fn unquote(text: &str) -> &str {
    let text = text.trim();
    let inside = |&(open, close): &(char, char)| {
        text.strip_prefix(open)?
            .strip_suffix(close)
            .filter(|inner| !inner.contains(close))
    };
    QUOTES.iter().find_map(inside).unwrap_or(text).trim()
}
