//! Streams that resume.

mod endless;
mod resuming;
