//! The same checks with `std` switched on, as another crate in the build might do.

fn main() {
    device::check_all(&mut std::thread::sleep);
    println!("all checks passed");
}
