pub struct Transaction;

impl Transaction {
    pub fn commit(self) -> std::io::Result<()> {
        Ok(())
    }

    pub fn rollback(self) -> std::io::Result<()> {
        Ok(())
    }
}

#[retry_runtime::retry(transaction(tx = Transaction))]
pub fn dry_run() -> std::io::Result<()> {
    tx.rollback()
}

fn main() {}
