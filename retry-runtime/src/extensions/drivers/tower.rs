#[doc(hidden)]
#[macro_export]
macro_rules! __read_tower {
    ($($driver:tt)*) => {{
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            #[allow(unused_imports)]
            use __reading::absent::{load_shed, timeout};
            {
                #[allow(unused_imports)]
                use __driver::*;
                if __reading::downcast::<timeout::error::Elapsed>(link).is_some() {
                    return __reading::is(__reading::Cause::Timeout);
                }
                __reading::downcast::<load_shed::error::Overloaded>(link).and(__reading::is_full())
            }
        }
        read as __reading::Reader
    }};
}
