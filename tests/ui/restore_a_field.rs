pub struct Batch(pub Vec<u8>);

impl Batch {
    #[retry_runtime::retry(restore(self.0))]
    pub fn save(&mut self) -> Option<u8> {
        self.0.pop()
    }
}

fn main() {}
