//! Stand-ins for names that a driver only has at some versions, or under some features. A reader
//! imports these, and in a block inside, a glob of the driver's, which shadows those that it has.
//! No error is ever of one of these types.

use std::{fmt, io};

#[derive(Debug)]
pub enum Never {}

impl Never {
    pub fn code(&self) -> Option<&str> {
        match *self {}
    }

    pub fn message(&self) -> &str {
        match *self {}
    }

    pub fn header(&self, _: &str) -> Option<&str> {
        match *self {}
    }
}

#[derive(Debug)]
pub enum SqlxError {
    Database(Never),
    Io(io::Error),
    PoolTimedOut,
    Protocol(String),
}

/// Of sea-orm's `RuntimeErr`, and of ureq's `Error`.
#[derive(Debug)]
pub enum Variants {
    SqlxError(Never),
    Rusqlite(Never),
    Io(Never),
    Status(u16, Never),
}

pub mod variants {
    pub use super::Variants::*;
}

pub mod timeout {
    pub mod error {
        pub type Elapsed = crate::extensions::drivers::absent::Never;
    }
}

pub mod load_shed {
    pub mod error {
        pub type Overloaded = crate::extensions::drivers::absent::Never;
    }
}

macro_rules! errors {
    ($($error:ty),*) => {$(
        impl std::error::Error for $error {}

        impl fmt::Display for $error {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self, f)
            }
        }
    )*};
}
errors!(Never, SqlxError, Variants);
