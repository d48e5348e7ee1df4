//! The `orders` example, against a real server.

#[path = "../../examples/drivers/orders.rs"]
#[expect(dead_code, reason = "its `main`")]
#[expect(clippy::duplicate_mod, reason = "each example brings its own server")]
mod example;

#[support::alone]
#[tokio::test]
#[ignore = "needs PostgreSQL installed: cargo test --workspace --test drivers -- --ignored"]
async fn every_order_is_charged_at_most_once_and_confirmed_or_in_doubt() {
    // It checks each day's charges against what was confirmed.
    let [contention, restart, cuts] = example::three_days().await.unwrap();
    assert_eq!((contention.confirmed.len(), contention.requeued), (400, 0));
    assert!(restart.in_doubt.len() <= 8 && restart.confirmed.len() + restart.in_doubt.len() == 400, "{restart:?}");
    assert_eq!(cuts.confirmed.len() + cuts.in_doubt.len(), 400);
    let (charged, lost): (Vec<i32>, Vec<i32>) = cuts.in_doubt.iter().partition(|order| cuts.charged.contains(order));
    assert!(!charged.is_empty() && !lost.is_empty(), "both kinds of cut should have happened");
}
