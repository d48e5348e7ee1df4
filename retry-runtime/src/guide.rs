//! The manual, one topic to a page. The options themselves are described on
//! [`retry`](macro@crate::retry).
//!
//! Start with the [`tutorial`]. Then read [`retrying_safely`].
//!
//! # In the repository
//!
//! Some links in these pages lead here, because what they name is in the source repository and not
//! in this package:
//!
//! - `docs/performance.md` has the measured figures.
//! - `examples/` has whole programs. Run the manual's `cargo run` and `cargo test` commands in a
//!   clone.
//! - `alerts/` has the Prometheus rules and the Grafana dashboard.
//! - `integrations/` has the crates `retry-middleware` and `retry-redis`.

/// Writes a Markdown definition for the link `[label]`, and one for each `[label#anchor]`.
macro_rules! define {
    ($($label:literal => $target:literal $(, $anchor:literal)*;)*) => {
        concat!($(
            "[", $label, "]: ", $target, "\n",
            $("[", $label, "#", $anchor, "]: ", $target, "#", $anchor, "\n",)*
        )*)
    };
}

/// A page defines its links at its foot, as relative paths for a git host. Markdown takes the first
/// definition of a label, so these win in rustdoc. Every label that a page uses belongs here.
macro_rules! links {
    () => {
        define! {
            "breakers-and-budgets" => "crate::guide::breakers_and_budgets", "budgets", "keys",
                "what-an-attempt-tells-the-guards";
            "commit" => "macro@crate::commit";
            "databases-and-files" => "crate::guide::databases_and_files", "failover", "files",
                "ok-means-stored";
            "errors" => "crate::guide::errors", "driver-versions", "drivers",
                "errors-that-hide-their-source";
            "hedging" => "crate::guide::hedging";
            "library-authors" => "crate::guide::library_authors",
                "a-guard-of-your-own-or-a-shared-name";
            "limiters" => "crate::guide::limiters", "configuration";
            "moving-over" => "crate::guide::moving_over", "clients-that-already-retry";
            "platforms" => "crate::guide::platforms";
            "resuming" => "macro@crate::resuming";
            "retry" => "macro@crate::retry", "hints", "long-lived-loops",
                "names-logs-and-platforms", "the-librarys-own-errors", "what-is-retried",
                "when-a-call-ends";
            "retrying-safely" => "crate::guide::retrying_safely", "arguments-and-fields",
                "commits", "deadlines", "idempotency-keys", "retries-add-up", "workers";
            "settings" => "crate::guide::settings", "files", "forcing-a-breaker",
                "names-that-match-nothing", "overrides";
            "testing" => "crate::guide::testing", "chaos", "the-check";
            "tutorial" => "crate::guide::tutorial";
            "watching" => "crate::guide::watching";

            "dashboard" => "crate::guide#in-the-repository";
            "example-orders" => "crate::guide#in-the-repository";
            "example-postgres" => "crate::guide#in-the-repository";
            "performance#hedging" => "crate::guide#in-the-repository";
            "performance#load-in-an-outage" => "crate::guide#in-the-repository";
            "performance#overload" => "crate::guide#in-the-repository";
            "performance#transactions" => "crate::guide#in-the-repository";
            "retry-middleware" => "crate::guide#in-the-repository";
            "retry-redis" => "crate::guide#in-the-repository";
            "rules" => "crate::guide#in-the-repository";
        }
    };
}

macro_rules! pages {
    ($($module:ident = $file:literal,)*) => {$(
        #[doc = links!()]
        #[doc = include_str!(concat!("../docs/", $file))]
        pub mod $module {}
    )*};
}

pages! {
    breakers_and_budgets = "breakers-and-budgets.md",
    databases_and_files = "databases-and-files.md",
    errors = "errors.md",
    hedging = "hedging.md",
    library_authors = "library-authors.md",
    limiters = "limiters.md",
    moving_over = "moving-over.md",
    platforms = "platforms.md",
    recipes = "recipes.md",
    retrying_safely = "retrying-safely.md",
    settings = "settings.md",
    testing = "testing.md",
    tutorial = "tutorial.md",
    watching = "watching.md",
}
