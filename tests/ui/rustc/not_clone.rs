use retry_runtime::retry;

struct Order;

#[retry(clone(order))]
fn save(order: Order) -> Result<Order, String> {
    Ok(order)
}

fn main() {
    let _ = save(Order);
}
