//! The README and the pages of the manual, as doctests.
