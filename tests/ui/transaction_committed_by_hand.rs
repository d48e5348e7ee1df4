use retry_runtime::retry;

struct Transaction;

impl Transaction {
    fn commit(&self) -> std::io::Result<()> {
        Ok(())
    }
}

#[retry(transaction(tx = Transaction))]
async fn pay() -> std::io::Result<()> {
    tx.commit()
}

fn main() {
    let _ = (pay(), Transaction.commit());
}
