//! The `orders` example, against a real server.

#[path = "../../examples/drivers/orders.rs"]
#[expect(dead_code, reason = "its `main`")]
#[expect(clippy::duplicate_mod, reason = "each example brings its own server")]
mod example;

#[support::alone]
#[tokio::test]
#[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
async fn every_order_is_charged_exactly_once() {
    // It checks each day's charges in the database.
    let [contention, restart, cuts, failover] = example::four_days().await.unwrap();
    assert_eq!((contention.confirmed, contention.requeued), (400, 0));
    assert!(
        restart.found <= 8 && failover.found <= 8,
        "{restart:?} {failover:?}"
    );
    assert!(
        cuts.found > 0 && cuts.requeued > 0,
        "both kinds of cut should have happened"
    );
}
