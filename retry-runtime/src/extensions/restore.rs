//! The option `restore`: notes how a call found a reader or a value that can be cloned, and puts it
//! back so.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::future::{Ready, poll_fn, ready};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use crate::engine::attempt_state::AttemptState;
use crate::engine::generated::used_up::{Probe, Sequence, steps};

/// Method lookup tries `&` before `&mut`, so a `File` need not be `mut` to be put back.
pub mod handles {
    use std::io::Seek;
    use std::sync::Arc;

    pub trait SharedHandle {
        type Target;

        fn __handle(&self) -> &Self::Target;
    }

    impl<T> SharedHandle for T
    where
        for<'a> &'a T: Seek,
    {
        type Target = T;

        fn __handle(&self) -> &T {
            self
        }
    }

    pub trait CountedHandle {
        type Target;

        fn __handle(&self) -> &Self::Target;
    }

    impl<T> CountedHandle for Arc<T> {
        type Target = T;

        fn __handle(&self) -> &T {
            self
        }
    }

    pub trait ExclusiveHandle {
        fn __handle(&mut self) -> &mut Self {
            self
        }

        fn __exclusive(&mut self) -> &mut Self {
            self
        }
    }

    impl<T: ?Sized> ExclusiveHandle for T {}
}

pub struct Restored<T: ?Sized>(PhantomData<fn(&T)>);
steps!(Restored Items Slice Seeks SeeksInTokio SeeksInFutures Reads Writes TokioReads TokioWrites FuturesReads FuturesWrites);
steps!(FuturesWrites Shares Clones Stuck);

impl<T> Probe<T> {
    pub fn restored(&self) -> Restored<T> {
        Restored(PhantomData)
    }
}

impl<C: Sequence + Clone> Restored<&mut C> {
    pub fn snapshot(&self) -> Copied<C> {
        Copied(None)
    }
}

impl<T: Clone> Items<&mut [T]> {
    pub fn snapshot(&self) -> CopiedItems<T> {
        CopiedItems(Vec::new())
    }
}

impl<'a> Slice<&mut &'a [u8]> {
    pub fn snapshot(&self) -> Copied<&'a [u8]> {
        Copied(None)
    }
}

impl<R: Read + Seek> Seeks<R> {
    pub fn snapshot(&self) -> Position<Blocking> {
        Position {
            start: None,
            length: None,
            kind: PhantomData,
        }
    }
}

#[cfg(feature = "tokio")]
impl<R: tokio::io::AsyncRead + tokio::io::AsyncSeek + Unpin> SeeksInTokio<R> {
    pub fn snapshot(&self) -> Position<Tokio> {
        Position {
            start: None,
            length: None,
            kind: PhantomData,
        }
    }
}

impl<R: futures_io::AsyncRead + futures_io::AsyncSeek + Unpin> SeeksInFutures<R> {
    pub fn snapshot(&self) -> Position<Futures> {
        Position {
            start: None,
            length: None,
            kind: PhantomData,
        }
    }
}

impl<C: Clone> Clones<&mut C> {
    pub fn snapshot(&self) -> Copied<C> {
        Copied(None)
    }
}

#[diagnostic::on_unimplemented(
    message = "`restore` cannot put this `{T}` back",
    label = "this is neither a reader that can seek nor a value of its own that can be cloned",
    note = "for a type of your own, derive `Clone`, or name the fields that change, as in \
            `restore(self.balance)`",
    note = "for a reader, add the bound `Seek` (or `AsyncSeek + Unpin`), or read it into a `Vec` \
            before the call",
    note = "for a writer, create it in the body; or write `keep(…)` if the body goes on from \
            where it stopped"
)]
pub trait Restorable<T: ?Sized> {}

/// A handle, whose clone leads to the same value.
pub trait SharesItsValue {}
impl<T: ?Sized> SharesItsValue for std::sync::Arc<T> {}
impl<T: ?Sized> SharesItsValue for std::rc::Rc<T> {}

/// The snapshot of what cannot be put back. Its other methods keep the error of `save` the only
/// one.
pub struct Refused<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> Refused<T> {
    /// Nothing implements the bound: it is here for its message.
    pub fn save<R>(&mut self, _: R) -> Ready<()>
    where
        (): Restorable<T>,
    {
        ready(())
    }

    pub fn put_back<R>(&mut self, _: R) -> Ready<bool> {
        ready(false)
    }

    pub fn undo<R>(&mut self, _: R) {}
}

macro_rules! refuse {
    ($($(#[$cfg:meta])* $rung:ident<$handle:ty> where [$($bounds:tt)*];)*) => {$(
        $(#[$cfg])*
        impl<T: ?Sized> $rung<$handle> where $($bounds)* {
            pub fn snapshot(&self) -> Refused<T> {
                Refused(PhantomData)
            }
        }
    )*};
}

// A clone of any of these would put nothing back.
refuse! {
    Reads<&mut T> where [T: Read];
    Writes<&mut T> where [T: Write];
    #[cfg(feature = "tokio")] TokioReads<&mut T> where [T: tokio::io::AsyncRead];
    #[cfg(feature = "tokio")] TokioWrites<&mut T> where [T: tokio::io::AsyncWrite];
    FuturesReads<&mut T> where [T: futures_io::AsyncRead];
    FuturesWrites<&mut T> where [T: futures_io::AsyncWrite];
    Shares<&mut T> where [T: SharesItsValue];
    Stuck<&mut T> where [];
    Stuck<&T> where [];
}

pub struct Copied<C>(Option<C>);

impl<C: Clone> Copied<C> {
    pub async fn save(&mut self, value: &mut C) {
        self.0 = Some(value.clone());
    }

    pub async fn put_back(&mut self, value: &mut C) -> bool {
        self.0
            .as_ref()
            .map(|saved| value.clone_from(saved))
            .is_some()
    }

    /// For a call that is dropped in the middle of an attempt.
    pub fn undo(&mut self, value: &mut C) {
        if let Some(saved) = self.0.take() {
            *value = saved;
        }
    }
}

pub struct CopiedItems<T>(Vec<T>);

impl<T: Clone> CopiedItems<T> {
    pub async fn save(&mut self, items: &mut [T]) {
        self.0 = items.to_vec();
    }

    pub async fn put_back(&mut self, items: &mut [T]) -> bool {
        self.undo(items);
        true
    }

    pub fn undo(&mut self, items: &mut [T]) {
        for (item, saved) in items.iter_mut().zip(&self.0) {
            item.clone_from(saved);
        }
    }
}

pub struct Position<Kind> {
    /// `None` if the reader could not tell, as a pipe cannot.
    start: Option<u64>,
    length: Option<u64>,
    kind: PhantomData<Kind>,
}

impl<Kind> Position<Kind> {
    pub async fn save<R>(&mut self, mut reader: R)
    where
        Kind: Seeker<R>,
    {
        let Ok(start) = seek::<Kind, R>(&mut reader, SeekFrom::Current(0)).await else {
            return;
        };
        // Only a reader that has shown that it can come back is sent to its end.
        if seek::<Kind, R>(&mut reader, SeekFrom::Start(start))
            .await
            .is_ok()
        {
            self.length = seek::<Kind, R>(&mut reader, SeekFrom::End(0)).await.ok();
            self.start = seek::<Kind, R>(&mut reader, SeekFrom::Start(start))
                .await
                .ok();
        }
    }

    pub async fn put_back<R>(&mut self, mut reader: R) -> bool
    where
        Kind: Seeker<R>,
    {
        let Some(start) = self.start else {
            return false;
        };
        let length = seek::<Kind, R>(&mut reader, SeekFrom::End(0)).await.ok();
        // If it has grown, the attempt may have written to it, and going back would have the next
        // write overwrite that.
        length == self.length
            && seek::<Kind, R>(&mut reader, SeekFrom::Start(start))
                .await
                .is_ok()
    }

    /// A call that is dropped cannot wait for a seek.
    pub fn undo<R>(&mut self, _: R) {}
}

async fn seek<Kind: Seeker<R>, R>(reader: &mut R, to: SeekFrom) -> io::Result<u64> {
    let mut has_begun = false;
    poll_fn(|cx| Kind::poll_seek(reader, to, &mut has_begun, cx)).await
}

/// One family of io traits.
pub trait Seeker<R> {
    fn poll_seek(
        reader: &mut R,
        to: SeekFrom,
        has_begun: &mut bool,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<u64>>;
}

pub struct Blocking;

impl<R: Seek> Seeker<R> for Blocking {
    fn poll_seek(
        reader: &mut R,
        to: SeekFrom,
        _: &mut bool,
        _: &mut Context<'_>,
    ) -> Poll<io::Result<u64>> {
        Poll::Ready(reader.seek(to))
    }
}

#[cfg(feature = "tokio")]
pub struct Tokio;

#[cfg(feature = "tokio")]
impl<R: tokio::io::AsyncSeek + Unpin> Seeker<R> for Tokio {
    fn poll_seek(
        reader: &mut R,
        to: SeekFrom,
        has_begun: &mut bool,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<u64>> {
        if !*has_begun {
            // An attempt that was cut off may have left a read under way.
            std::task::ready!(Pin::new(&mut *reader).poll_complete(cx))?;
            Pin::new(&mut *reader).start_seek(to)?;
            *has_begun = true;
        }
        Pin::new(reader).poll_complete(cx)
    }
}

pub struct Futures;

impl<R: futures_io::AsyncSeek + Unpin> Seeker<R> for Futures {
    fn poll_seek(
        reader: &mut R,
        to: SeekFrom,
        _: &mut bool,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<u64>> {
        Pin::new(reader).poll_seek(cx, to)
    }
}

/// Finishes a step of `restore` in a sync function. One that would wait has failed.
pub fn at_once<F: Future<Output: Default>>(step: F) -> F::Output {
    match pin!(step).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => F::Output::default(),
    }
}

/// A value that outlives the call, with the snapshots of its parts.
pub struct Loan<'a, T: ?Sized, S> {
    value: &'a mut T,
    snapshot: Unsettled<S>,
    attempt: &'a AttemptState,
    undo: fn(&mut S, &mut T),
}

pub struct Unsettled<S> {
    snapshot: S,
    is_attempt_running: bool,
}

impl<'a, T: ?Sized, S> Loan<'a, T, S> {
    pub fn new(
        snapshot: S,
        value: &'a mut T,
        attempt: &'a AttemptState,
        undo: fn(&mut S, &mut T),
    ) -> Self {
        Self {
            value,
            snapshot: Unsettled {
                snapshot,
                is_attempt_running: false,
            },
            attempt,
            undo,
        }
    }

    pub fn lend(&mut self) -> (&mut T, &mut Unsettled<S>) {
        self.snapshot.is_attempt_running = true;
        (self.value, &mut self.snapshot)
    }
}

impl<T: ?Sized, S> Drop for Loan<'_, T, S> {
    fn drop(&mut self) {
        if self.snapshot.is_attempt_running && !self.attempt.may_have_taken_effect() {
            (self.undo)(&mut self.snapshot, self.value);
        }
    }
}

impl<S> Unsettled<S> {
    pub fn settle(&mut self) {
        self.is_attempt_running = false;
    }
}

impl<S> Deref for Unsettled<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.snapshot
    }
}

impl<S> std::ops::DerefMut for Unsettled<S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.snapshot
    }
}
