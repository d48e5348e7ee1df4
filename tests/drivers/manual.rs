//! The README and the pages of the manual, as doctests. `.ci/run` checks that no page is missing here.

macro_rules! pages {
    ($($name:ident => $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme => "README.md",
    architecture => "docs/architecture.md",
    breakers_and_budgets => "docs/breakers-and-budgets.md",
    errors => "docs/errors.md",
    moving_over => "docs/moving-over.md",
    options => "docs/options.md",
    performance => "docs/performance.md",
    recipes => "docs/recipes.md",
    settings => "docs/settings.md",
    testing => "docs/testing.md",
    watching => "docs/watching.md",
}
