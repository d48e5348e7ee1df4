use retry_runtime::retry;

struct Transaction;

impl Transaction {
    fn commit(&self) -> std::io::Result<()> {
        Ok(())
    }
}

#[retry(transaction(tx = Transaction), until = |_| true)]
async fn pay() -> std::io::Result<()> {
    Ok(())
}

fn main() {
    let _ = (pay(), Transaction.commit());
}
