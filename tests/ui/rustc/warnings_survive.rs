#![deny(dead_code, unreachable_code, unused_mut, unused_variables)]

use retry_runtime::retry;

#[retry]
fn never_called(unused: &mut u8) -> Option<()> {
    return None;
    Some(())
}

#[retry(clone(never_changed))]
async fn save(mut never_changed: String) -> Option<String> {
    let forgotten = 1;
    Some(never_changed)
}

fn main() {
    let _ = save(String::new());
}
