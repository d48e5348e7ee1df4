retry_runtime::error_class!(pub Retryable, sqlx);

fn main() {}
