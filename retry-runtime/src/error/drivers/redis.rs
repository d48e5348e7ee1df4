use super::reading::{Reading, is, is_full};
use crate::error::chain::Link;
use crate::error::text::text_of;
use crate::error::{Cause, Code, Failure, io};

#[doc(hidden)]
#[macro_export]
macro_rules! __read_redis {
    ($($driver:tt)*) => {{
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> __reading::Reading {
            let error = __reading::downcast::<__driver::RedisError>(link)?;
            // Not by `retry_method`, which also reconnects after a wrong password.
            match error.code() {
                Some(code) => __reading::redis_server(code, error.detail().unwrap_or_default()),
                None if error.is_timeout() => __reading::is(__reading::Cause::Timeout),
                None if error.is_connection_refusal() || error.is_connection_dropped() => {
                    __reading::is(__reading::Cause::Connection)
                }
                None if error.is_io_error() => __reading::redis_client(error),
                None => None,
            }
        }
        read as __reading::Reader
    }};
}

pub fn redis_server(code: &str, detail: &str) -> Reading {
    if detail.starts_with("max number of clients") {
        return is_full();
    }
    let passing = ["LOADING", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN", "BUSY"].into_iter().find(|known| *known == code);
    passing
        .map_or(is(Cause::Permanent), |code| Some(Failure::from(Cause::Transient).with_code(Some(Code::Redis(code)))))
}

/// Older versions keep their io error out of the chain.
pub fn redis_client(error: Link<'_>) -> Reading {
    io::cause_in_text(&text_of(error), None).map(Into::into)
}
