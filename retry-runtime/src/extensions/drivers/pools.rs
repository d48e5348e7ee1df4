//! A pool's timeout has no source.

#[doc(hidden)]
#[macro_export]
macro_rules! __read_deadpool_postgres {
    ($($driver:tt)*) => {{
        use $crate::__reading;
        use $($driver)* as __driver;
        use __driver::tokio_postgres as __postgres;
        fn read_postgres() -> __reading::Reader {
            $crate::__read_tokio_postgres!(__postgres)
        }
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            match __reading::downcast(link) {
                Some(__driver::PoolError::Timeout(_)) => __reading::pool_timeout(),
                _ => read_postgres()(link),
            }
        }
        read as __reading::Reader
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __read_r2d2 {
    ($($driver:tt)*) => {{
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            #[allow(dead_code)]
            type PoolError = __driver::Error;
            {
                // diesel's re-export has an `Error` of its own, and r2d2's under this name.
                #[allow(unused_imports)]
                use __driver::*;
                __reading::downcast::<PoolError>(link).and(__reading::pool_timeout())
            }
        }
        read as __reading::Reader
    }};
}
