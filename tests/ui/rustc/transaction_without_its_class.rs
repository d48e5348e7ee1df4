use std::io;
use std::ops::{Deref, DerefMut};

// The shape of sqlx's transaction and error.
pub struct Connection;
pub struct Transaction(Connection);
#[derive(Debug)]
pub struct Error;

impl Transaction {
    pub async fn commit(self) -> Result<(), Error> {
        Ok(())
    }
}

impl Error {
    pub fn as_database_error(&self) -> Option<&io::Error> {
        None
    }
}

impl Deref for Transaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.0
    }
}

impl AsMut<Connection> for Transaction {
    fn as_mut(&mut self) -> &mut Connection {
        &mut self.0
    }
}

#[retry_runtime::retry(transaction(tx = Transaction(Connection)))]
pub async fn save() -> Result<(), Error> {
    Ok(())
}

fn main() {}
