//! The searches by which secrets are found in a text.
//!
//! `str`'s own methods are compiled anew wherever they are called, and would be a tenth of what the
//! library adds to a program.

pub(super) trait Search {
    fn find_any(&self, chars: &[char]) -> Option<usize>;
    fn rfind_any(&self, chars: &[char]) -> Option<usize>;
    fn find_text(&self, text: &str) -> Option<usize>;
    fn trim_start_any(&self, chars: &[char]) -> &str;
    fn trim_end_any(&self, chars: &[char]) -> &str;

    /// All before the first of these.
    fn up_to(&self, chars: &[char]) -> &str;

    fn has(&self, char: char) -> bool {
        self.find_any(&[char]).is_some()
    }

    /// The text with two parts of each word. A word ends after one of the `separators`.
    fn keep_of_words(&self, separators: &[char], parts: fn(&str) -> [&str; 2]) -> String;
}

impl Search for str {
    #[inline(never)]
    fn find_any(&self, chars: &[char]) -> Option<usize> {
        self.find(chars)
    }

    #[inline(never)]
    fn rfind_any(&self, chars: &[char]) -> Option<usize> {
        self.rfind(chars)
    }

    #[inline(never)]
    fn find_text(&self, text: &str) -> Option<usize> {
        self.find(text)
    }

    #[inline(never)]
    fn trim_start_any(&self, chars: &[char]) -> &str {
        self.trim_start_matches(chars)
    }

    #[inline(never)]
    fn trim_end_any(&self, chars: &[char]) -> &str {
        self.trim_end_matches(chars)
    }

    #[inline(never)]
    fn up_to(&self, chars: &[char]) -> &str {
        &self[..self.find_any(chars).unwrap_or(self.len())]
    }

    #[inline(never)]
    fn keep_of_words(&self, separators: &[char], parts: fn(&str) -> [&str; 2]) -> String {
        let mut kept = String::with_capacity(self.len());
        for part in self.split_inclusive(separators).flat_map(parts) {
            kept.push_str(part);
        }
        kept
    }
}
