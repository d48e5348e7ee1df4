//! The error of each driver that stands for an injected io error. Without the feature `chaos`,
//! `error_class!` gets nothing from here.

#[cfg(not(feature = "chaos"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __faults_of {
    ($($unused:tt)*) => {};
}

#[cfg(feature = "chaos")]
#[doc(hidden)]
#[macro_export]
macro_rules! __faults_of {
    (@impl $class:ident, $position:literal, $error:ty, $make:expr) => {
        impl $crate::private::MakesFaults<$position> for $class {
            type Error = $error;

            fn make(cause: ::std::io::Error) -> $error {
                let make: fn(::std::io::Error) -> $error = $make;
                make(cause)
            }
        }
    };
    (sqlx, $class:ident, $position:literal, $($driver:tt)*) => {
        $crate::__faults_of!(@impl $class, $position, $($driver)*::error::Error, $($driver)*::error::Error::Io);
    };
    (redis, $class:ident, $position:literal, $($driver:tt)*) => {
        $crate::__faults_of!(@impl $class, $position, $($driver)*::RedisError, ::core::convert::From::from);
    };
    (ureq, $class:ident, $position:literal, $($driver:tt)*) => {
        $crate::__faults_of!(@impl $class, $position, $($driver)*::Error, ::core::convert::From::from);
    };
    (tonic, $class:ident, $position:literal, $($driver:tt)*) => {
        $crate::__faults_of!(@impl $class, $position, $($driver)*::Status, ::core::convert::From::from);
    };
    // SQLite has no connection to lose, so each fault is its `BUSY`.
    (rusqlite, $class:ident, $position:literal, $($driver:tt)*) => {
        $crate::__faults_of!(@impl $class, $position, $($driver)*::Error, |cause| {
            let busy = $($driver)*::ffi::Error::new($($driver)*::ffi::SQLITE_BUSY);
            $($driver)*::Error::SqliteFailure(busy, ::core::option::Option::Some(cause.to_string()))
        });
    };
    (diesel, $class:ident, $position:literal, $($driver:tt)*) => {
        $crate::__faults_of!(@impl $class, $position, $($driver)*::result::Error, |cause| {
            use $($driver)*::result::{DatabaseErrorKind, Error};
            let kind = match cause.kind() {
                ::std::io::ErrorKind::Deadlock => DatabaseErrorKind::SerializationFailure,
                _ => DatabaseErrorKind::ClosedConnection,
            };
            Error::DatabaseError(kind, ::std::boxed::Box::new(cause.to_string()))
        });
    };
}
