//! The errors beneath HTTP and gRPC clients. hyper 1 and h2 0.4 have no other versions in one
//! build.

#[cfg(feature = "hyper")]
pub(super) fn read(
    link: crate::engine::error::chain::Link<'_>,
) -> Option<crate::engine::reading::Reading> {
    use h2::Reason;

    use crate::engine::error::chain::{downcast, links};
    use crate::engine::error::io::ended_early;
    use crate::engine::error::text::text_of;
    use crate::engine::reading::Reading;

    // The second is a hang-up in the middle of an HTTP/2 frame.
    let is_cut_off = |error| {
        let mut io_errors = links(Some(error)).filter_map(downcast::<std::io::Error>);
        ended_early(error) || io_errors.any(|io| text_of(io) == "bytes remaining on stream")
    };
    if let Some(error) = downcast::<hyper::Error>(link) {
        let is_hung_up = error.is_incomplete_message() || error.is_canceled() || error.is_closed();
        // A user's error is that of the request's own body.
        let is_lost = is_hung_up || (!error.is_user() && is_cut_off(link));
        return if error.is_timeout() {
            Some(Reading::timeout())
        } else {
            is_lost.then(Reading::lost_connection)
        };
    }
    let error = downcast::<h2::Error>(link)?;
    if let Some(io) = error.get_io() {
        // It is not in the chain.
        return if is_cut_off(io) {
            Some(Reading::lost_connection())
        } else {
            Reading::of_link(io)
        };
    }
    match error.reason()? {
        // We found the peer's frames wrong, or gave up ourselves.
        _ if !error.is_remote() => None,
        Reason::ENHANCE_YOUR_CALM => Some(Reading::overloaded()),
        // The peer finds our side wrong, and would again.
        Reason::PROTOCOL_ERROR
        | Reason::FLOW_CONTROL_ERROR
        | Reason::STREAM_CLOSED
        | Reason::FRAME_SIZE_ERROR
        | Reason::COMPRESSION_ERROR
        | Reason::INADEQUATE_SECURITY
        | Reason::HTTP_1_1_REQUIRED => Some(Reading::permanent()),
        _ => Some(Reading::lost_connection()),
    }
}

#[cfg(feature = "hyper")]
#[doc(hidden)]
#[macro_export]
macro_rules! __needs_hyper {
    ($driver:literal) => {};
}

#[cfg(not(feature = "hyper"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __needs_hyper {
    ($driver:literal) => {
        ::core::compile_error!(::core::concat!(
            "most failures of `",
            $driver,
            "` are hyper's errors; add the feature `hyper` to retry-runtime in Cargo.toml"
        ));
    };
}
