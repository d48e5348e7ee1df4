use retry_runtime::retrying;

fn main() {
    let _ = retrying!(async || {
        let (client, connection) = connect().await?;
        tasks.spawn(async move { tokio::join!(connection.await, pay(client).await) });
        Ok(())
    });
}
