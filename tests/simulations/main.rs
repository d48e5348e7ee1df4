//! Services under load, on virtual time. They make millions of calls, so this package is built with optimization.

include!(concat!(env!("OUT_DIR"), "/topics.rs"));
