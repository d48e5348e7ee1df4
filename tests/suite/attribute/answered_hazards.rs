//! Bodies that the checks for POSTs, commits, appends and spawned tasks have to let through.
//! `tests/ui` has those that they refuse.

use std::io;
use std::process::Command;
use std::sync::mpsc::Sender;

use retry_runtime::RetryContext;
use support::*;

#[derive(Clone, Copy)]
struct Client;

impl Client {
    fn get(self, _: &str) -> Self {
        self
    }

    fn post(self, _: &str) -> Self {
        self
    }

    fn header(self, _: &str) -> Self {
        self
    }

    fn send(self) -> io::Result<u16> {
        Ok(200)
    }

    fn commit(self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_post_with_an_answer_and_the_other_sends_beside_it() {
    #[retry]
    fn built_outside(client: Client, done: &Sender<u16>) -> anyhow::Result<()> {
        let mut request = client.post("/charges");
        request = request.header(&client.get("/token").send()?.to_string());
        let status = commit!(request.send())?;
        Ok(done.send(status)?)
    }
    #[retry(attempt = attempt)]
    fn keyed(client: Client) -> io::Result<u16> {
        client
            .post("/charges")
            .header(attempt.idempotency_key())
            .send()
    }
    #[retry(attempt = attempt)]
    fn keyed_in_a_loop(client: Client) -> io::Result<u16> {
        let key = attempt.idempotency_key();
        for item in 0..2 {
            client
                .post("/items")
                .header(&format!("{key}-{item}"))
                .send()?;
        }
        let request = client.post("/charges");
        request.header(key).send()
    }
    #[retry(attempt = attempt)]
    fn after_committing(client: Client) -> io::Result<u16> {
        _ = attempt.committing();
        client.post("/charges").send()
    }
    #[retry]
    fn left_to_a_block(client: Client) -> io::Result<u16> {
        retrying!(idempotent = true, || client.post("/search").send())
    }
    #[retry(worker = true)]
    fn in_a_worker(client: Client) -> io::Result<u16> {
        client.post("/charges").send()
    }
    #[retry]
    fn never_sent(router: Client) -> io::Result<Client> {
        Ok(router.get("/").post("/"))
    }
    assert_eq!(keyed_in_a_loop(Client).unwrap(), 200);
    let (done, statuses) = std::sync::mpsc::channel();
    assert!(
        built_outside(Client, &done).is_ok()
            && statuses.recv() == Ok(200)
            && never_sent(Client).is_ok()
    );
    assert_eq!(
        [keyed, after_committing, left_to_a_block, in_a_worker].map(|call| call(Client).unwrap()),
        [200; 4]
    );
}

#[test]
fn a_commit_with_an_answer() {
    #[retry(transaction(tx = client))]
    fn savepoint(client: Client) -> io::Result<()> {
        tx.get("savepoint").commit()
    }
    let by_step = retrying!(|| commit!(Client.commit()));
    let by_key = retrying!(|attempt| Client.header(attempt.idempotency_key()).commit());
    assert!(
        savepoint(Client)
            .and(by_step)
            .and(by_key)
            .and(retrying!(idempotent = true, || Client.commit()))
            .is_ok()
    );
}

#[tokio::test]
async fn a_task_in_a_context_a_connections_driver_and_a_process() {
    async fn connect() -> io::Result<(Client, impl Future<Output = io::Result<()>>)> {
        Ok((Client, async { Ok(()) }))
    }
    #[retry]
    async fn everything(context: &RetryContext) -> io::Result<u16> {
        let (client, connection) = connect().await?;
        tokio::spawn(async move {
            if let Err(error) = connection.await {
                eprintln!("{error}");
            }
        });
        let (_, driver) = connect().await?;
        tokio::spawn(driver);
        let audit = RetryContext::detached().scope(async {});
        tokio::spawn(audit).await?;
        tokio::spawn(context.scope(async {})).await?;
        Command::new("no such program")
            .spawn()
            .map(drop)
            .unwrap_err();
        let here = RetryContext::current();
        tokio::task::spawn_blocking(move || here.run(|| client.get("/").send())).await?
    }
    assert_eq!(everything(&RetryContext::detached()).await.unwrap(), 200);
}

#[test]
fn an_append_inside_a_commit_is_written_once() -> io::Result<()> {
    use std::fs::File;
    use std::io::Write;

    #[retry]
    fn open(path: &std::path::Path) -> io::Result<File> {
        File::options().append(true).create(true).open(path)
    }
    #[retry]
    fn record(path: &std::path::Path) -> io::Result<()> {
        let mut log = File::options().append(true).open(path)?;
        let mut line = Vec::new();
        writeln!(line, "paid")?;
        commit!(log.write_all(&line))?;
        Err(io::ErrorKind::ConnectionReset.into())
    }
    let (_sandbox, folder) = (
        retry_runtime::testing::Sandbox::enter(),
        tempfile::tempdir()?,
    );
    let path = folder.path().join("log");
    open(&path)?;
    assert!(record(&path).is_err());
    assert_eq!(std::fs::read_to_string(path)?, "paid\n");
    Ok(())
}
