use retry_runtime::retry;

#[retry]
fn save() {
    println!("saved");
}

fn main() {
    let _ = save();
}
