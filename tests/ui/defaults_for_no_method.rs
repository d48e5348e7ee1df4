use retry_runtime::retry;

struct Orders;

#[retry(max = 5)]
impl Orders {
    fn load(&self) -> Option<u32> {
        None
    }
}

fn main() {}
