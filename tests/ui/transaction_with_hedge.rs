use retry_runtime::retry;

struct Transaction;

impl Transaction {
    fn commit(&self) -> std::io::Result<()> {
        Ok(())
    }
}

#[retry(transaction(tx = Transaction), hedge = "1s")]
async fn pay() -> std::io::Result<()> {
    let _ = &tx;
    Ok(())
}

fn main() {
    let _ = (pay(), Transaction.commit());
}
