retry_runtime::error_class!(pub Retryable, drivers(tokio-postgres));

fn main() {}
