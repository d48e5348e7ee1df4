retry_runtime::error_class!(drivers(sqlx));

fn main() {}
