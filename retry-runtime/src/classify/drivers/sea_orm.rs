//! sea-orm keeps its drivers' errors out of the chain, in variants that only exist under its features. So the reader
//! imports stand-ins for those names, and then a glob of the real ones, which shadows the stand-ins that it can.

use super::reading::{Reading, sqlite};
use crate::classify::chain::Link;

#[doc(hidden)]
#[macro_export]
macro_rules! __read_sea_orm {
    ($($driver:tt)*) => {{
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read_sqlx() -> __reading::Reader {
            #[allow(unused_imports)]
            use __reading::absent::SqlxError;
            {
                #[allow(unused_imports)]
                use __driver::error::*;
                $crate::__read_sqlx!(error = SqlxError)
            }
        }
        fn read(link: __reading::Link<'_>) -> __reading::Reading {
            use __driver::{ConnAcquireErr, DbErr, TransactionError};
            if let Some(TransactionError::Connection(error) | TransactionError::Transaction(error)) =
                __reading::downcast::<TransactionError<DbErr>>(link)
            {
                return __reading::beneath(error, read);
            }
            if let Some(ConnAcquireErr::Timeout) = __reading::downcast(link) {
                return __reading::is(__reading::Cause::Timeout);
            }
            #[allow(unused_imports)]
            use __reading::absent::variants::*;
            {
                #[allow(unused_imports)]
                use __driver::RuntimeErr::*;
                if let Some(SqlxError(error)) = __reading::owner_of(SqlxError, link) {
                    return __reading::beneath(error, read_sqlx());
                }
                let Some(Rusqlite(error)) = __reading::owner_of(Rusqlite, link) else { return None };
                __reading::sea_orm_sqlite(error)
            }
        }
        read as __reading::Reader
    }};
}

/// sea-orm does not export rusqlite's inner error, which prints as `Error code 5: …`.
pub fn sea_orm_sqlite(error: Link<'_>) -> Reading {
    let text = error.source()?.to_string();
    sqlite(text.strip_prefix("Error code ")?.split_once(':')?.0.parse::<i32>().ok()?)
}

/// No value of these types exists.
pub mod absent {
    use std::{fmt, io};

    #[derive(Debug)]
    pub enum SqlxError {
        Database(Never),
        Io(io::Error),
        PoolTimedOut,
        Protocol(String),
    }

    #[derive(Debug)]
    pub enum Never {}

    impl Never {
        pub fn code(&self) -> Option<&str> {
            match *self {}
        }

        pub fn message(&self) -> &str {
            match *self {}
        }
    }

    #[derive(Debug)]
    pub enum RuntimeErr {
        SqlxError(Never),
        Rusqlite(Never),
    }

    pub mod variants {
        pub use super::RuntimeErr::*;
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
    errors!(SqlxError, Never, RuntimeErr);
}
