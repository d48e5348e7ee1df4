use retry_runtime::retry;

struct Orders;

#[retry(timeot = "2s")]
impl Orders {
    #[retry]
    async fn load(&self) -> std::io::Result<u32> {
        Ok(1)
    }

    #[retry(attempt = attempt)]
    async fn save(&self) -> std::io::Result<u32> {
        Ok(attempt.number())
    }
}

fn main() {}
