//! Real databases and sockets, a file for each. A new file in this folder needs no mention anywhere.

include!(concat!(env!("OUT_DIR"), "/topics.rs"));
