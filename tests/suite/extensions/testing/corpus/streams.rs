use std::io;

use futures::{TryStreamExt, stream};
use retry_runtime::on::Transient;
use retry_runtime::resuming;

fn rows(from: u32) -> impl Iterator<Item = io::Result<u32>> {
    (from..3).map(Ok)
}

#[test]
fn a_cursor_that_points_at_the_last_item_and_not_past_it() {
    assert_pair!(
        |_world, is_mended| resuming!(
            on = Transient,
            from = 0,
            next = |at, row| *at = row + u32::from(is_mended),
            |at| io::Result::Ok(rows(at))
        )
        .collect::<io::Result<Vec<_>>>(),
        "[0, 0, 1, 2]"
    );
}

#[tokio::test]
async fn an_opener_that_ignores_its_cursor() {
    assert_pair!(
        async |_world, is_mended| resuming!(
            on = Transient,
            from = 0,
            next = |at, row| *at = row + 1,
            async |at| { io::Result::Ok(stream::iter(rows(if is_mended { at } else { 0 }))) }
        )
        .try_collect::<Vec<_>>()
        .await,
        "[0, 0, 1, 2]"
    );
}

#[test]
fn a_cursor_that_skips_the_rest_of_its_page() {
    assert_pair!(
        |_world, is_mended| resuming!(
            on = Transient,
            from = 0,
            next = |at, row| *at = if is_mended {
                row + 1
            } else {
                (row / 2 + 1) * 2
            },
            |at| io::Result::Ok(rows(at))
        )
        .collect::<io::Result<Vec<_>>>(),
        "[0, 2]"
    );
}
