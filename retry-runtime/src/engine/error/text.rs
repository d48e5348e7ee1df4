//! Other people's text: in bounded work, and unable to pass for ours.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::engine::scope::onlooker::Onlooker;

/// So much of an error's text is read. It holds a path of the greatest length, and what is said
/// about it.
const MOST_READ: usize = 8 * 1024;

/// The start of an error's text. It is empty if this is asked while another is being written.
pub(crate) fn text_of(error: impl Display) -> String {
    let mut start = Start {
        kept: String::new(),
        has_refused: false,
    };
    // Whatever was written before a `Display` failed is still the best that there is.
    let written = Onlooker::ErrorText
        .enter(|| catch_unwind(AssertUnwindSafe(|| _ = write!(start, "{error}"))));
    match written {
        // Some unwrap the refusal.
        Some(Err(panic)) if !start.has_refused => resume_unwind(panic),
        _ => start.kept,
    }
}

struct Start {
    kept: String,
    has_refused: bool,
}

impl Write for Start {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let fits = if self.has_refused {
            ""
        } else {
            first_bytes(piece, MOST_READ - self.kept.len())
        };
        self.kept.push_str(fits);
        self.has_refused |= fits.len() < piece.len();
        if self.has_refused && cfg!(panic = "unwind") {
            Err(fmt::Error)
        } else {
            Ok(())
        }
    }
}

/// As many whole characters as fit.
pub(crate) fn first_bytes(text: &str, most: usize) -> &str {
    &text[..(0..=most.min(text.len()))
        .rfind(|end| text.is_char_boundary(*end))
        .unwrap_or(0)]
}

/// Whether it could break a line, move the cursor or turn the text around.
pub(crate) fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A name, with such characters as Rust would write them.
pub(crate) fn escaped(name: &str) -> Cow<'_, str> {
    let escape = |c: char| {
        if is_control(c) {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    if name.contains(is_control) {
        name.chars().map(escape).collect()
    } else {
        name.into()
    }
}
