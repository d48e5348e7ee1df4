use retry_runtime::retry;

struct Transaction;

impl Transaction {
    fn commit(&self) -> std::io::Result<()> {
        Ok(())
    }
}

#[retry(transaction(tx = Transaction))]
async fn pay() -> Option<()> {
    None
}

fn main() {
    let _ = (pay(), Transaction.commit());
}
