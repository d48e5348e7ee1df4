use retry_runtime::retry;

#[retry]
fn handler() -> Option<()> {
    std::thread::spawn(|| println!("paid")).join().ok()
}

fn main() {
    handler();
}
