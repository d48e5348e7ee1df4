use retry_runtime::retry;

struct Client;

impl Client {
    fn post(&self, _: &str) -> &Self {
        self
    }

    async fn send(&self) -> std::io::Result<()> {
        Ok(())
    }
}

#[retry(timeout = "2s")]
async fn charge(client: &Client) -> std::io::Result<()> {
    let request = client.post("/charges");
    request.send().await
}

fn main() {
    let _ = charge(&Client);
}
