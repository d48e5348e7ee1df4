include!(concat!(env!("OUT_DIR"), "/topics.rs"));
