/// The features of the runtime that matter here. It re-exports the macros that go with them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Build {
    Std,
    Chaos,
    WithoutStd,
}
