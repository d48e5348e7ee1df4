use retry_runtime::retry;

struct Transaction;

impl Transaction {
    fn commit(&self) -> std::io::Result<()> {
        Ok(())
    }
}

#[retry(transaction(Transaction))]
async fn pay() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = (pay(), Transaction.commit());
}
