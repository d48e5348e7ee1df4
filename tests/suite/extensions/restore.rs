//! The option `restore`: each attempt finds a reader or a collection as the call did.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read, Seek, SeekFrom, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use retry_runtime::events::{Event, Reason};
use support::*;

fn file_with(contents: &str) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(contents.as_bytes()).unwrap();
    file.rewind().unwrap();
    file
}

fn put(flaky: &Flaky, body: impl Read) -> io::Result<String> {
    let text = io::read_to_string(body)?;
    flaky.call().map(|_| text)
}

trait ReadSeek: Read + Seek + Send {}
impl<T: Read + Seek + Send> ReadSeek for T {}

#[both]
async fn every_shape_of_reader_is_sent_whole() {
    #[retry(restore(body))]
    async fn generic(flaky: &Flaky, body: &mut (impl Read + Seek)) -> io::Result<String> {
        put(flaky, body)
    }
    #[retry(restore(body))]
    async fn dynamic(flaky: &Flaky, body: &mut dyn ReadSeek) -> io::Result<String> {
        put(flaky, body)
    }
    #[retry(restore(body))]
    async fn shared(flaky: &Flaky, body: &File) -> io::Result<String> {
        put(flaky, body)
    }
    #[retry(restore(body))]
    async fn owned(flaky: &Flaky, body: File) -> io::Result<String> {
        put(flaky, &body)
    }
    #[retry(restore(body))]
    async fn counted(flaky: &Flaky, body: Arc<File>) -> io::Result<String> {
        put(flaky, body.clone())
    }
    #[retry(restore(body))]
    async fn buffered(flaky: &Flaky, mut body: BufReader<File>) -> io::Result<String> {
        put(flaky, &mut body)
    }
    #[retry(restore(body))]
    async fn slice(flaky: &Flaky, body: &mut &[u8]) -> io::Result<String> {
        put(flaky, body)
    }
    let (_sandbox, flaky, open) = (
        Sandbox::enter(),
        || Flaky::failing(2),
        || file_with("0123456789"),
    );
    let (mut captured, last) = (open(), flaky());
    let sent = [
        generic(&flaky(), &mut open()).await,
        assert_send(dynamic(&flaky(), &mut open())).await,
        shared(&flaky(), &open()).await,
        owned(&flaky(), open()).await,
        counted(&flaky(), open().into()).await,
        buffered(&flaky(), BufReader::new(open())).await,
        slice(&flaky(), &mut &b"0123456789"[..]).await,
        retrying!(restore(captured), async || put(&last, &mut captured)).await,
    ];
    assert_eq!(sent.map(Result::unwrap), ["0123456789"; 8]);
}

#[tokio::test]
async fn the_readers_of_tokio_and_futures_are_put_back_too() {
    #[retry(restore(body))]
    async fn by_tokio(flaky: &Flaky, body: &mut tokio::fs::File) -> io::Result<String> {
        let mut text = String::new();
        tokio::io::AsyncReadExt::read_to_string(body, &mut text).await?;
        flaky.call().map(|_| text)
    }
    #[retry(restore(body))]
    async fn by_futures<R>(flaky: &Flaky, body: &mut R) -> io::Result<String>
    where
        R: futures::AsyncRead + futures::AsyncSeek + Unpin,
    {
        let mut text = String::new();
        futures::AsyncReadExt::read_to_string(body, &mut text).await?;
        flaky.call().map(|_| text)
    }
    let (_sandbox, mut file) = (
        Sandbox::enter(),
        tokio::fs::File::from_std(file_with("abc")),
    );
    assert_eq!(
        assert_send(by_tokio(&Flaky::failing(2), &mut file))
            .await
            .unwrap(),
        "abc"
    );
    assert_eq!(
        by_futures(&Flaky::failing(2), &mut futures::io::Cursor::new("abc"))
            .await
            .unwrap(),
        "abc"
    );
}

#[both]
async fn a_reader_goes_back_to_where_the_call_found_it_also_after_the_last_failure() {
    #[retry(restore(body))]
    async fn upload(flaky: &Flaky, body: &mut Cursor<&str>) -> io::Result<String> {
        put(flaky, body)
    }
    let (_sandbox, mut body) = (Sandbox::enter(), Cursor::new("head:body"));
    body.set_position(5);
    upload(&Flaky::dead(), &mut body).await.unwrap_err();
    assert_eq!(body.position(), 5);
    assert_eq!(
        (
            upload(&Flaky::failing(1), &mut body).await.unwrap(),
            body.position()
        ),
        ("body".into(), 9)
    );
}

#[both]
async fn the_call_ends_if_a_seek_fails_or_the_file_has_grown() {
    struct Pipe(&'static [u8]);
    impl Read for Pipe {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            Read::read(&mut self.0, buffer)
        }
    }
    impl Seek for Pipe {
        fn seek(&mut self, _: SeekFrom) -> io::Result<u64> {
            Err(ErrorKind::NotSeekable.into())
        }
    }
    #[retry(restore(body))]
    async fn upload(flaky: &Flaky, body: &mut Pipe) -> io::Result<String> {
        put(flaky, body)
    }
    #[retry(restore(out))]
    async fn download(flaky: &Flaky, out: &File) -> io::Result<u32> {
        (&*out).write_all(b"abc")?;
        flaky.call()
    }
    let (sandbox, out) = (Sandbox::enter(), file_with(""));
    assert_eq!(
        upload(&Flaky::failing(1), &mut Pipe(b"abc"))
            .await
            .unwrap_err()
            .to_string(),
        "1"
    );
    assert_eq!(
        download(&Flaky::failing(1), &out)
            .await
            .unwrap_err()
            .to_string(),
        "1"
    );
    assert_eq!(
        (reasons(&sandbox), sandbox.waits()),
        (vec![Reason::Exhausted; 2], vec![])
    );
    assert_eq!(out.metadata().unwrap().len(), 3, "it is never truncated");
    assert_eq!(
        upload(&Flaky::failing(0), &mut Pipe(b"abc")).await.unwrap(),
        "abc"
    );
}

#[both]
async fn collections_are_put_back_after_each_failure() {
    #[retry(restore(batch, text, index), on_retry = |_, _| assert_eq!(batch.len(), 3))]
    async fn save(
        flaky: &Flaky,
        batch: &mut VecDeque<u8>,
        text: &mut String,
        index: &mut HashMap<u8, u32>,
    ) -> io::Result<u32> {
        for row in batch.drain(..) {
            text.push_str(&row.to_string());
            *index.entry(row).or_default() += 1;
        }
        flaky.call()
    }
    let _sandbox = Sandbox::enter();
    let (mut batch, mut text, mut index) =
        (VecDeque::from([1, 2, 3]), String::from(">"), HashMap::new());
    save(&Flaky::dead(), &mut batch, &mut text, &mut index)
        .await
        .unwrap_err();
    assert_eq!((batch.len(), &*text, index.len()), (3, ">", 0));
    save(&Flaky::failing(2), &mut batch, &mut text, &mut index)
        .await
        .unwrap();
    assert_eq!((batch.len(), &*text, index[&2]), (0, ">123", 1));
}

#[both]
async fn a_rejected_value_is_undone_as_an_error_is() {
    #[retry(restore(out), retry_ok = |status| *status == 503, until = |status| *status == 200)]
    async fn fetch(flaky: &Flaky, out: &mut Vec<u8>) -> io::Result<u16> {
        out.extend(b"abc");
        Ok([503, 202, 200][flaky.call()? as usize - 1])
    }
    let (_sandbox, mut out) = (Sandbox::enter(), Vec::new());
    assert_eq!(
        (fetch(&Flaky::failing(0), &mut out).await.unwrap(), &*out),
        (200, &b"abc"[..])
    );
}

#[both]
async fn nothing_is_put_back_after_a_commit_unless_it_met_a_conflict() {
    #[retry(restore(batch), keep(replies), attempt = attempt)]
    async fn save(batch: &mut Vec<u8>, replies: &mut Vec<ErrorKind>) -> io::Result<()> {
        assert_eq!(std::mem::take(batch), [1, 2]);
        _ = attempt.committing();
        Err(replies.remove(0).into())
    }
    let (sandbox, mut batch) = (Sandbox::enter(), vec![1, 2]);
    save(
        &mut batch,
        &mut vec![ErrorKind::Deadlock, ErrorKind::ConnectionReset],
    )
    .await
    .unwrap_err();
    assert_eq!((batch, reasons(&sandbox)), (vec![], vec![Reason::InDoubt]));
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_puts_a_collection_back_unless_it_was_committing() {
    #[retry(restore(batch), attempt = attempt)]
    async fn save(batch: &mut Vec<u8>, commits: bool) -> io::Result<()> {
        batch.clear();
        if commits {
            _ = attempt.committing();
        }
        std::future::pending().await
    }
    let mut batch = vec![1, 2];
    tokio::time::timeout(secs(1), save(&mut batch, false))
        .await
        .unwrap_err();
    assert_eq!(batch, [1, 2]);
    let block = retrying!(restore(batch), async || {
        batch.pop();
        std::future::pending::<io::Result<()>>().await
    });
    tokio::time::timeout(secs(1), block).await.unwrap_err();
    assert_eq!(batch, [1, 2]);
    tokio::time::timeout(secs(1), save(&mut batch, true))
        .await
        .unwrap_err();
    assert!(batch.is_empty());
}

#[tokio::test(start_paused = true)]
async fn it_works_beside_a_timeout_a_breaker_and_a_fallback() {
    #[retry(restore(out), timeout = "1s", breaker = "store", fallback = |_| Ok(out.len()))]
    async fn download(out: &mut Vec<u8>) -> io::Result<usize> {
        out.push(0);
        std::future::pending().await
    }
    let _sandbox = Sandbox::with_executor_clock();
    assert_eq!(download(&mut vec![7]).await.unwrap(), 1);
}

#[test]
fn a_call_that_is_dropped_while_it_seeks_is_cancelled() {
    /// It answers this many seeks, and then hangs.
    struct SlowDisk(u32);
    impl tokio::io::AsyncRead for SlowDisk {
        fn poll_read(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
            _: &mut tokio::io::ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }
    }
    impl tokio::io::AsyncSeek for SlowDisk {
        fn start_seek(mut self: Pin<&mut Self>, _: SeekFrom) -> io::Result<()> {
            self.0 -= 1;
            Ok(())
        }
        fn poll_complete(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<u64>> {
            if self.0 == 0 {
                Poll::Pending
            } else {
                Poll::Ready(Ok(0))
            }
        }
    }
    #[retry(restore(disk))]
    async fn upload(flaky: &Flaky, disk: &mut SlowDisk) -> io::Result<u32> {
        let _ = &mut *disk;
        flaky.call()
    }
    // The first four seeks note the position and the length, before the first attempt.
    for (seeks, runs) in [(1, 0), (4, 0), (5, 1), (6, 1)] {
        for is_unwinding in [false, true] {
            let (sandbox, flaky) = (Sandbox::enter(), Flaky::dead());
            let ended = catch_unwind(AssertUnwindSafe(|| {
                let mut disk = SlowDisk(seeks);
                let mut call = pin!(upload(&flaky, &mut disk));
                assert!(poll_once(call.as_mut()).is_pending());
                assert!(!is_unwinding, "someone else's");
            }));
            assert_eq!((ended.is_err(), flaky.runs()), (is_unwinding, runs));
            let events = sandbox.events();
            assert!(
                matches!(
                    events[..],
                    [Event::End { reason: Reason::Cancelled, attempts, .. }] if attempts == runs
                ),
                "{events:?}"
            );
        }
    }
}

#[test]
fn a_call_that_has_waited_for_its_seeks_counts_its_attempts_from_one() {
    let (sandbox, flaky) = (Sandbox::enter(), Flaky::dead());
    #[retry(max = 1, restore(disk), attempt = attempt)]
    async fn upload(flaky: &Flaky, disk: &mut Yielding) -> io::Result<u32> {
        assert_eq!(attempt.number(), flaky.runs() + 1);
        let _ = &mut *disk;
        flaky.call()
    }
    let result = futures::executor::block_on(upload(&flaky, &mut Yielding(false)));
    assert!(result.is_err());
    let events = sandbox.events();
    assert!(
        matches!(
            events[..],
            [
                Event::Retry { .. },
                Event::End {
                    reason: Reason::Exhausted,
                    attempts: 2,
                    ..
                }
            ]
        ),
        "{events:?}"
    );
}

/// A disk that makes each seek wait for one poll.
struct Yielding(bool);

impl futures::io::AsyncRead for Yielding {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(Ok(0))
    }
}

impl futures::io::AsyncSeek for Yielding {
    fn poll_seek(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        _: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        self.0 = !self.0;
        if self.0 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Ok(0))
    }
}
