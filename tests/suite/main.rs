//! The public API, a file for each topic. A new file in this folder needs no mention anywhere.

include!(concat!(env!("OUT_DIR"), "/topics.rs"));
