use retry_runtime::retry;

#[retry]
struct Store {
    id: u8,
}

fn main() {
    let _ = Store { id: 1 }.id;
}
