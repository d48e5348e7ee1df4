use crate::engine::error::{Code, Reading, codes};

#[doc(hidden)]
#[macro_export]
macro_rules! __read_rusqlite {
    ($($driver:tt)*) => {{
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            // The inner error is all that shows through an `#[error(transparent)]`.
            let failure = match __reading::downcast(link) {
                Some(__driver::Error::SqliteFailure(failure, _)) => failure,
                _ => __reading::downcast::<__driver::ffi::Error>(link)?,
            };
            __reading::sqlite(failure.extended_code)
        }
        read as __reading::Reader
    }};
}

/// The code is a `NonZero` from rusqlite 0.44 on.
pub fn sqlite(code: impl Into<i32>) -> Option<Reading> {
    let code = code.into();
    // Bad SQL, a read-only file, a value that is too big, a constraint, the wrong type, no
    // permission.
    let is_refusal = matches!(code & 0xff, 1 | 8 | 18 | 19 | 20 | 23);
    Some(
        Reading::from(codes::of_sqlite(code))
            .with_code(Some(Code::Sqlite(code)))
            .refused_if(is_refusal),
    )
}
