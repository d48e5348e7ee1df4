//! The option `transaction`, with a store in memory and with a file. `tests/error_class` has the
//! real databases.

use std::io::{self, ErrorKind, Write};

use atomic_write_file::AtomicWriteFile;
use retry_runtime::events::Event;
use retry_runtime::events::Reason::{Exhausted, InDoubt, Success};
use retry_runtime::on::Transient;
use support::*;

#[derive(Default)]
struct Store {
    steps: Shared<&'static str>,
    commit_errors: std::sync::Mutex<Vec<ErrorKind>>,
}

struct Guard<'a>(&'a Store, Option<&'static str>);

impl Store {
    fn failing_commits(errors: &[ErrorKind]) -> Self {
        Self {
            commit_errors: errors.to_vec().into(),
            ..Self::default()
        }
    }

    fn connect(&self) -> io::Result<Guard<'_>> {
        Ok(Guard(self, Some("disconnect")))
    }
}

impl Guard<'_> {
    async fn begin(&mut self) -> io::Result<Guard<'_>> {
        self.begin_now()
    }

    fn begin_now(&mut self) -> io::Result<Guard<'_>> {
        Ok(Guard(self.0, Some("rollback")))
    }

    fn commit(mut self) -> io::Result<()> {
        self.1 = Some("commit");
        self.0
            .commit_errors
            .lock()
            .unwrap()
            .pop()
            .map_or(Ok(()), |kind| Err(kind.into()))
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.1.into_iter().for_each(|step| self.0.steps.push(step));
    }
}

#[also_as_block]
#[both]
async fn ok_commits_even_from_an_early_return_and_err_rolls_back() {
    #[retry(transaction(db = store.connect()?, tx = db.begin_now()?))]
    async fn pay(store: &Store, flaky: &Flaky) -> io::Result<u32> {
        if flaky.call()? > 1 {
            return Ok(7);
        }
        unreachable!()
    }
    let (_sandbox, store) = (Sandbox::enter(), Store::default());
    assert_eq!(pay(&store, &Flaky::failing(1)).await.unwrap(), 7);
    assert_eq!(
        store.steps.take(),
        ["rollback", "disconnect", "commit", "disconnect"]
    );
}

#[also_as_block]
#[both]
async fn only_a_conflict_at_the_commit_is_retried_ten_times_from_five_ms() {
    #[retry(transaction(tx = store.connect()?), jitter = "none")]
    async fn pay(store: &Store) -> io::Result<()> {
        Ok(())
    }
    let (conflict, lost) = (ErrorKind::Deadlock, ErrorKind::ConnectionReset);
    for (errors, reason, waits) in [
        (&[conflict][..], Success, 1),
        (&[lost, conflict], InDoubt, 1),
        (&[conflict; 99], Exhausted, 10),
    ] {
        let sandbox = Sandbox::enter();
        let _ = pay(&Store::failing_commits(errors)).await;
        assert_eq!(
            (reasons(&sandbox), sandbox.waits().len(), sandbox.waits()[0]),
            (vec![reason], waits, ms(5))
        );
    }
}

#[both]
async fn written_options_and_a_policy_replace_its_defaults() {
    let (sandbox, store) = (
        Sandbox::enter(),
        Store::failing_commits(&[ErrorKind::Deadlock; 99]),
    );
    let policy = retry_runtime::Policy::new().max(1).base(secs(2));
    let by_options = retrying!(
        transaction(tx = store.connect()?),
        attempts = 2,
        base = "1s",
        jitter = "none",
        async || { io::Result::Ok(()) }
    );
    let by_policy = retrying!(
        transaction(tx = store.connect()?),
        policy = policy,
        jitter = "none",
        async || io::Result::Ok(())
    );
    assert!(by_options.await.is_err() && by_policy.await.is_err());
    assert_eq!(sandbox.waits(), [secs(1), secs(2)]);
}

#[both]
async fn a_helper_runs_once_and_its_fallback_takes_anything_but_a_conflict() {
    #[retry(fallback = |_| Ok("fallback"))]
    async fn helper(flaky: &Flaky, kind: ErrorKind) -> io::Result<&'static str> {
        flaky.call().map(|_| "stored").or(Err(kind.into()))
    }
    #[retry(transaction(tx = store.connect()?), on = Transient)]
    async fn by_option(store: &Store, flaky: &Flaky, kind: ErrorKind) -> io::Result<&'static str> {
        helper(flaky, kind).await
    }
    #[retry(attempt = attempt)]
    async fn by_hand(flaky: &Flaky, kind: ErrorKind) -> io::Result<&'static str> {
        let outcome = helper(flaky, kind).await?;
        _ = attempt.committing();
        Ok(outcome)
    }
    let (_sandbox, store) = (Sandbox::enter(), Store::default());
    for (kind, expected) in [
        (ErrorKind::Deadlock, "stored"),
        (ErrorKind::TimedOut, "fallback"),
    ] {
        assert_eq!(
            by_option(&store, &Flaky::failing(2), kind).await.unwrap(),
            expected
        );
        assert_eq!(by_hand(&Flaky::failing(2), kind).await.unwrap(), expected);
    }
    assert_eq!(
        store.steps.take(),
        ["disconnect", "disconnect", "commit", "commit"]
    );
}

#[tokio::test]
async fn it_works_in_an_async_trait_and_on_a_mut_argument() {
    #[async_trait::async_trait]
    trait Repository {
        async fn save(&self) -> anyhow::Result<u32>;
    }
    #[async_trait::async_trait]
    impl Repository for Store {
        #[retry(transaction(db = self.connect()?, tx = db.begin().await?))]
        async fn save(&self) -> anyhow::Result<u32> {
            Ok(1)
        }
    }
    #[retry(transaction(tx = db.begin().await?))]
    async fn save(db: &mut Guard<'_>) -> Result<u32, Box<dyn std::error::Error>> {
        Ok(2)
    }
    let store = Store::default();
    assert_eq!(
        (
            store.save().await.unwrap(),
            assert_send(save(&mut store.connect().unwrap()))
                .await
                .unwrap()
        ),
        (1, 2)
    );
    assert_eq!(store.steps.take(), ["commit", "disconnect"].repeat(2));
}

#[test]
fn a_file_is_replaced_whole_or_not_at_all() {
    #[retry(transaction(file = AtomicWriteFile::open(path)?), max = 1)]
    fn export(path: &std::path::Path, source: &Flaky) -> io::Result<()> {
        file.write_all(b"row ")?;
        write!(file, "{}", source.call()?)
    }
    let (_sandbox, folder, source) = (
        Sandbox::enter(),
        tempfile::tempdir().unwrap(),
        Flaky::failing(3),
    );
    let path = folder.path().join("export");
    std::fs::write(&path, "old").unwrap();
    for (is_ok, contents) in [(false, "old"), (true, "row 4")] {
        assert_eq!(
            (
                export(&path, &source).is_ok(),
                &*std::fs::read_to_string(&path).unwrap()
            ),
            (is_ok, contents)
        );
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn nor_does_a_helpers_fallback_take_a_statement_that_was_cut_off() {
    #[retry(timeout = "1s", fallback = |_| Ok(()))]
    async fn helper() -> io::Result<()> {
        std::future::pending().await
    }
    #[retry(transaction(tx = store.connect()?), max = 1)]
    async fn pay(store: &Store) -> io::Result<()> {
        helper().await
    }
    let store = Store::default();
    assert!(pay(&store).await.is_err() && store.steps.take() == ["disconnect"; 2]);
}

#[both]
async fn a_refused_connection_at_the_commit_leaves_doubt_since_it_was_open() {
    #[retry(transaction(tx = store.connect()?), on = Transient)]
    async fn with_option(store: &Store) -> io::Result<()> {
        Ok(())
    }
    #[retry(on = Transient)]
    async fn by_hand(store: &Store) -> io::Result<()> {
        let tx = store.connect()?;
        commit!(tx.commit())
    }
    let (sandbox, store) = (
        Sandbox::enter(),
        Store::failing_commits(&[ErrorKind::ConnectionRefused; 2]),
    );
    with_option(&store).await.unwrap_err();
    by_hand(&store).await.unwrap_err();
    assert_eq!(
        (store.steps.take(), reasons(&sandbox)),
        (vec!["commit"; 2], vec![InDoubt; 2])
    );
}

#[both]
async fn skip_commit_rolls_back_an_ok_and_holds_for_one_attempt() {
    #[retry(transaction(db = store.connect()?, tx = db.begin_now()?), attempt = attempt)]
    async fn save(store: &Store, flaky: &Flaky) -> io::Result<u32> {
        if attempt.number() == 1 {
            attempt.skip_commit();
        }
        flaky.call()
    }
    let (_sandbox, store) = (Sandbox::enter(), Store::default());
    assert_eq!(save(&store, &Flaky::failing(0)).await.unwrap(), 1);
    assert_eq!(store.steps.take(), ["rollback", "disconnect"]);
    assert_eq!(save(&store, &Flaky::failing(1)).await.unwrap(), 2);
    assert_eq!(
        store.steps.take(),
        ["rollback", "disconnect", "commit", "disconnect"]
    );
}

#[both]
async fn a_body_that_commits_by_hand_retries_for_its_helpers_unless_it_is_a_worker() {
    #[retry]
    async fn helper(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    #[retry]
    async fn by_hand(store: &Store, flaky: &Flaky) -> io::Result<()> {
        let mut db = store.connect()?;
        let tx = db.begin_now()?;
        helper(flaky).await?;
        commit!(tx.commit())
    }
    #[retry(worker = true)]
    async fn worker(store: &Store, flaky: &Flaky) -> io::Result<()> {
        helper(flaky).await?;
        store.connect()?.commit()
    }
    let (_sandbox, store) = (Sandbox::enter(), Store::default());
    by_hand(&store, &Flaky::failing(1)).await.unwrap();
    assert_eq!(
        store.steps.take(),
        ["rollback", "disconnect", "commit", "disconnect"]
    );
    let sandbox = Sandbox::enter();
    worker(&store, &Flaky::failing(1)).await.unwrap();
    let is_of_helper =
        |event: &Event| matches!(event, Event::Retry { name, .. } if name.ends_with("helper"));
    assert!(sandbox.events().iter().any(is_of_helper));
}
