//! sea-orm keeps its drivers' errors out of the chain, in variants that only exist under its
//! features.

use super::rusqlite::sqlite;
use crate::engine::error::chain::Link;
use crate::engine::error::text::text_of;
use crate::engine::reading::Reading;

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
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            use __driver::{ConnAcquireErr, DbErr, TransactionError};
            if let Some(TransactionError::Connection(error) | TransactionError::Transaction(error)) =
                __reading::downcast::<TransactionError<DbErr>>(link)
            {
                return __reading::beneath(error, read);
            }
            if let Some(ConnAcquireErr::Timeout) = __reading::downcast(link) {
                return __reading::pool_timeout();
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

#[doc(hidden)]
#[macro_export]
macro_rules! __transactions_of_sea_orm {
    ($class:ident, $($driver:tt)*) => {
        const _: () = {
            #[allow(unused_imports)]
            use $crate::private::transaction::{AsyncCommit as _, Committed, begin, check};
            use $($driver)*::{ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr};

            impl begin::KnowsPool<DatabaseConnection> for $class {}

            impl check::KnowsTransaction<DatabaseTransaction> for $class {
                type Error = DbErr;

                fn dialect(transaction: &DatabaseTransaction) -> check::Dialect {
                    match transaction.get_database_backend() {
                        DbBackend::Postgres => check::Dialect::Postgres,
                        DbBackend::Sqlite => check::Dialect::Sqlite,
                        _ => check::Dialect::Other,
                    }
                }

                fn execute<'a>(transaction: &'a mut DatabaseTransaction, sql: &'static str) -> check::Executing<'a, DbErr> {
                    // A future or, in sea-orm-sync, the result itself.
                    let executing = Committed(transaction.execute_unprepared(sql)).finish();
                    ::std::boxed::Box::pin(async move { executing.await.map(::core::mem::drop) })
                }
            }
        };
    };
}

/// sea-orm does not export rusqlite's inner error, which prints as `Error code 5: …`.
pub fn sea_orm_sqlite(error: Link<'_>) -> Option<Reading> {
    let text = text_of(error.source()?);
    sqlite(
        text.strip_prefix("Error code ")?
            .split_once(':')?
            .0
            .parse::<i32>()
            .ok()?,
    )
}
