use super::shorthand::is_full;
use crate::engine::error::chain::Link;
use crate::engine::error::text::text_of;
use crate::engine::error::{Cause, Code, Reading, io};

#[doc(hidden)]
#[macro_export]
macro_rules! __read_redis {
    ($($driver:tt)*) => {{
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            let error = __reading::downcast::<__driver::RedisError>(link)?;
            // Not by `retry_method`, which also reconnects after a wrong password.
            match error.code() {
                Some(code) => __reading::redis_server(code, error),
                None if ::core::matches!(
                    error.kind(),
                    __driver::ErrorKind::MasterNameNotFoundBySentinel
                        | __driver::ErrorKind::NoValidReplicasFoundBySentinel
                ) => __reading::is_refused(__reading::Cause::Connection),
                // The cluster client resends by itself, so an earlier try may have got through.
                None if error.kind() == __driver::ErrorKind::ClusterConnectionNotFound => {
                    __reading::is(__reading::Cause::Connection)
                }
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

/// The codes that pass, each with a part of the server's text.
const PASSING: &[(&str, &str, Cause)] = &[
    ("LOADING", "is loading the dataset", Cause::Transient),
    ("TRYAGAIN", "during rehashing of slot", Cause::Transient),
    ("CLUSTERDOWN", "The cluster is down", Cause::Transient),
    ("CLUSTERDOWN", "Hash slot not served", Cause::Transient),
    ("MASTERDOWN", "Link with MASTER is down", Cause::Transient),
    ("BUSY", "is busy running a", Cause::Transient),
    ("NOREPLICAS", "Not enough good replicas", Cause::Transient),
    ("READONLY", "against a read only replica", Cause::Connection),
];

pub fn redis_server(code: &str, error: Link<'_>) -> Option<Reading> {
    let text = text_of(error);
    if text.contains("max number of clients") {
        return is_full();
    }
    // A primary that becomes a replica ends its blocked reads. `CLIENT UNBLOCK` has the same code.
    if code == "UNBLOCKED" && text.contains("instance state changed") {
        return Some(Reading::from(Cause::Connection).with_code(Code::of_redis(code)));
    }
    // For an aborted MULTI and a refused SELECT, the client keeps the real code only in its text.
    let hides_code = code == "EXECABORT" || text.contains("refused to switch database");
    let passing = PASSING
        .iter()
        .find(|(known, part, _)| *known == code || hides_code && text.contains(part));
    let failure = passing.map_or(Cause::Permanent.into(), |&(code, _, cause)| {
        Reading::from(cause).with_code(Code::of_redis(code))
    });
    Some(failure.refused_if(hides_code))
}

/// Older versions keep their io error out of the chain.
pub fn redis_client(error: Link<'_>) -> Option<Reading> {
    io::cause_in_text(&text_of(error), None).map(Into::into)
}
