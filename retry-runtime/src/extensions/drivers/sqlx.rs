use std::io::{self, ErrorKind};

use super::postgres::postgres_server;
use super::rusqlite::sqlite;
use super::shorthand::is;
use crate::engine::error::chain::Link;
use crate::engine::error::io::ended_early;
use crate::engine::error::text::text_of;
use crate::engine::error::{Cause, codes};
use crate::engine::reading::Reading;

#[doc(hidden)]
#[macro_export]
macro_rules! __read_sqlx {
    (error = $error:ty) => {{
        use $crate::__reading;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            type __Error = $error;
            // The inner error is all that shows through an `#[error(transparent)]`.
            let error = match __reading::downcast(link) {
                Some(__Error::Database(error)) => error,
                Some(__Error::PoolTimedOut) => return __reading::pool_timeout(),
                Some(__Error::Io(error)) => return __reading::sqlx_io(error),
                Some(__Error::Protocol(text)) => return __reading::sqlx_protocol(text),
                _ => __reading::field_of(__Error::Database, link)?,
            };
            __reading::sqlx_database(error, &error.code().unwrap_or_default(), error.message())
        }
        read as __reading::Reader
    }};
    ($($driver:tt)*) => {{
        use $($driver)* as __driver;
        $crate::__read_sqlx!(error = __driver::error::Error)
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __convert_to_sqlx {
    ($class:ident, $($driver:tt)*) => {
        impl $crate::private::Converts<$($driver)*::error::Error> for $class {
            fn convert(cause: ::std::io::Error) -> $($driver)*::error::Error {
                $($driver)*::error::Error::Io(cause)
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __transactions_of_sqlx {
    ($class:ident, $($driver:tt)*) => {
        const _: () = {
            use $crate::private::transaction::{begin, check};
            use $($driver)*::pool::{Pool, PoolConnection};
            use $($driver)*::{Database, Executor, Transaction};

            impl<DB: Database> begin::KnowsPool<Pool<DB>> for $class {}

            impl<DB: Database> begin::KnowsConnection<PoolConnection<DB>> for $class {
                fn keep_out_of_pool(connection: &mut PoolConnection<DB>) {
                    #[allow(unused_imports)]
                    use begin::NeverClosedOnDrop as _;
                    connection.close_on_drop();
                }
            }

            impl<'c, DB: Database> check::KnowsTransaction<Transaction<'c, DB>> for $class
            where
                for<'e> &'e mut DB::Connection: Executor<'e, Database = DB>,
            {
                type Error = $($driver)*::Error;
                const LEAKS_BEGIN: bool = matches!(DB::NAME.as_bytes(), b"MySQL");

                fn dialect(_: &Transaction<'c, DB>) -> check::Dialect {
                    check::Dialect::named(DB::NAME)
                }

                fn execute<'a>(transaction: &'a mut Transaction<'c, DB>, sql: &'static str) -> check::Executing<'a, Self::Error> {
                    let executing = Executor::execute(&mut **transaction, sql);
                    ::std::boxed::Box::pin(async move { executing.await.map(::core::mem::drop) })
                }
            }
        };
    };
}

/// Tells the databases apart by the shape of their codes, so that none of sqlx's drivers has to be
/// built.
pub fn sqlx_database(error: Link<'_>, code: &str, message: &str) -> Option<Reading> {
    if let Some(number) = mysql_number(&text_of(error), code, message) {
        Some(codes::read_mysql(number, code, message))
    } else if code.len() == 5 {
        postgres_server(
            code,
            text_of(format_args!("{error:?}")).starts_with("PgDatabaseError { severity: Fatal"),
            message,
        )
    } else {
        code.parse::<i32>().map_or(is(Cause::Permanent), sqlite)
    }
}

/// MySQL's errors print as `1205 (HY000): message`, or as `1040: message` before the handshake.
fn mysql_number(text: &str, sqlstate: &str, message: &str) -> Option<u16> {
    let prefix = text.strip_suffix(message)?.strip_suffix(": ")?;
    prefix
        .strip_suffix(&format!(" ({sqlstate})"))
        .unwrap_or(prefix)
        .parse()
        .ok()
}

/// A stopped server has no Unix socket.
pub fn sqlx_io(error: &io::Error) -> Option<Reading> {
    (error.kind() == ErrorKind::NotFound || ended_early(error)).then_some(Cause::Connection.into())
}

/// sqlx reads a hang-up at the very start of a PostgreSQL connection as a zero byte.
pub fn sqlx_protocol(text: &str) -> Option<Reading> {
    text.starts_with("unexpected response from SSLRequest: 0x00")
        .then_some(Cause::Connection.into())
}
