use retry_runtime::retrying;

fn main() {
    let _ = retrying!(async || spawn(async { RetryContext::current().scope(pay()).await }).await);
}
