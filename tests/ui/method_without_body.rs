use retry_runtime::retry;

trait Store {
    #[retry]
    fn save(&self) -> Result<(), String>;
}

impl Store for () {
    fn save(&self) -> Result<(), String> {
        Ok(())
    }
}

fn main() {
    let _ = ().save();
}
