//! A `Status` that wraps the failure of its connection. Old versions of tonic keep no source.

use std::io::{Error, ErrorKind};

use support::*;
use tonic::Status;

retry_runtime::error_class!(Retryable, drivers(tonic));

#[test]
fn an_unknown_status_is_judged_by_its_source() {
    #[retry(max = 1, on = Retryable)]
    fn call(kind: ErrorKind) -> Result<(), Status> {
        Err(Status::from_error(Error::from(kind).into()))
    }
    let sandbox = Sandbox::enter();
    assert!(call(ErrorKind::ConnectionReset).is_err() && call(ErrorKind::InvalidData).is_err());
    assert_eq!(sandbox.waits().len(), 1);
}
