//! Realistic bugs, each with its mended twin. The check has to find the first, and pass the second.

/// `$work` takes a fresh [`world::World`]. The finding for the bug has to show this outcome.
macro_rules! assert_pair {
    ($($async:ident)? |$world:ident, $is_mended:ident| $work:expr, $shows:literal) => {
        for $is_mended in [false, true] {
            let found = $crate::extensions::testing::finding::finding!($($async)? || {
                let $world = &$crate::extensions::testing::corpus::world::World::default();
                let value = $work?;
                anyhow::Ok((value, $world.effects()))
            });
            let is_found = found.contains("is not safe to retry") && found.contains($shows);
            assert!(if $is_mended { found.is_empty() } else { is_found }, "mended: {}\n{found}", $is_mended);
        }
    };
}

mod batches;
mod files;
mod keys;
mod memory;
mod streams;
mod tasks;
mod transactions;
mod world;
