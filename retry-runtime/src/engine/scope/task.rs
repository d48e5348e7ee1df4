//! A `block_on` inside an attempt polls other tasks beneath it. Their ids tell them apart.

#[cfg(feature = "tokio")]
pub(crate) use tokio::task::try_id as task_id;

#[cfg(feature = "tokio")]
pub(crate) type TaskId = Option<tokio::task::Id>;

#[cfg(not(feature = "tokio"))]
pub(crate) type TaskId = Option<()>;

#[cfg(not(feature = "tokio"))]
pub(crate) fn task_id() -> TaskId {
    None
}
