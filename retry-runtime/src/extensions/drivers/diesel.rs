//! diesel exposes few codes: none for a failed connect or for SQLite, and no MySQL numbers. What is
//! left is the text, where a server that answers in another language is not understood.

use super::shorthand::{is, is_refused};
use crate::engine::error::{Cause, Reading, Strain, codes};

#[doc(hidden)]
#[macro_export]
macro_rules! __read_diesel {
    ($($driver:tt)*) => {{
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            use __driver::result::{ConnectionError, DatabaseErrorKind, Error};
            #[allow(unused_imports)]
            use __reading::NoSqlState as _;
            if let Some(error) = __reading::downcast(link) {
                return match error {
                    ConnectionError::BadConnection(text) => __reading::diesel_connection(text),
                    ConnectionError::CouldntSetupConfiguration(error) => read(error),
                    _ => None,
                };
            }
            match __reading::downcast(link)? {
                Error::DatabaseError(DatabaseErrorKind::SerializationFailure, _) => {
                    __reading::is(__reading::Cause::Conflict)
                }
                Error::DatabaseError(DatabaseErrorKind::ClosedConnection, _) => {
                    __reading::is(__reading::Cause::Connection)
                }
                Error::DatabaseError(
                    DatabaseErrorKind::UniqueViolation
                    | DatabaseErrorKind::ForeignKeyViolation
                    | DatabaseErrorKind::NotNullViolation
                    | DatabaseErrorKind::CheckViolation,
                    _,
                ) => __reading::is_refused(__reading::Cause::Permanent),
                Error::DatabaseError(_, details) => __reading::diesel_query((**details).sqlstate(), details.message()),
                Error::RollbackErrorOnCommit { commit_error, .. } => read(&**commit_error),
                _ => None,
            }
        }
        read as __reading::Reader
    }};
}

/// Stands in for the method that diesel has from 2.4 on.
pub trait NoSqlState {
    fn sqlstate(&self) -> Option<&'static str> {
        None
    }
}

impl<Details: ?Sized> NoSqlState for Details {}

/// How the messages of PostgreSQL, MySQL and SQLite begin.
const CONFLICTS: &[&str] = &[
    "deadlock detected",
    "could not obtain lock",
    "canceling statement due to lock timeout",
    "Deadlock found",
    "Lock wait timeout exceeded",
    "Record has changed since last read",
    "Statement aborted because lock(s) could not be acquired",
    "database is locked",
];
const LOST_CONNECTIONS: &[&str] = &[
    "no connection to the server",
    "server closed the connection",
    "server conn crashed",
    "terminating connection",
    "Connection was killed",
    "MySQL server has gone away",
    "Server has gone away",
    "Server shutdown in progress",
    "The client was disconnected by the server",
];

/// Somewhere in their text.
const READ_ONLY: &[&str] = &[
    "in a read-only transaction",
    "in a READ ONLY transaction",
    "read-only option",
    "in read-only mode",
];

/// What libpq and MySQL's client say, somewhere in their text, of a server that is away or full.
const FAILED_CONNECTS: &[&str] = &[
    "Is the server running",
    "could not translate host name",
    "server closed the connection",
    "session is read-only",
    "the database system is",
    "timeout expired",
    "Can't connect to",
    "Lost connection to",
    "Unknown MySQL server host",
    "Unknown server host",
];
const FULL_SERVERS: &[&str] = &[
    "too many clients",
    "too many connections",
    "remaining connection slots",
    "no more connections allowed",
    "Too many connections",
    "more than 'max_user_connections'",
];

pub fn diesel_query(sqlstate: Option<impl ToString>, message: &str) -> Option<Reading> {
    let begins_with = |texts: &[&str]| texts.iter().any(|text| message.starts_with(text));
    is(match sqlstate.map(|sqlstate| sqlstate.to_string()) {
        // Under these, PgBouncer and MySQL file errors of all kinds.
        Some(sqlstate) if !["08P01", "HY000", "08S01", "70100"].contains(&&*sqlstate) => {
            return Some(codes::read_sqlstate(&sqlstate, message));
        }
        _ if READ_ONLY.iter().any(|part| message.contains(part)) => {
            return is_refused(Cause::Connection);
        }
        _ if begins_with(CONFLICTS) => Cause::Conflict,
        _ if begins_with(LOST_CONNECTIONS) => Cause::Connection,
        _ => Cause::Permanent,
    })
}

pub fn diesel_connection(text: &str) -> Option<Reading> {
    let passes = FAILED_CONNECTS.iter().any(|part| text.contains(part))
        && !text.contains("Permission denied");
    let is_full = FULL_SERVERS.iter().any(|part| text.contains(part));
    Some(
        Reading::strained_if(
            if passes || is_full {
                Cause::Connection
            } else {
                Cause::Permanent
            },
            is_full,
            Strain::Full,
        )
        .refused_if(true),
    )
}
