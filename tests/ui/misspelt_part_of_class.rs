retry_runtime::error_class!(pub Retryable, driver(sqlx));

fn main() {}
