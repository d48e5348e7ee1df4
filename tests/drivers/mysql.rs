//! sqlx's MySQL driver against a real MariaDB server.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use retry_runtime::{ErrorClass, Verdict, retry};
use sqlx::{Connection, Executor, MySqlConnection};

retry_runtime::error_class!(Retryable, drivers(sqlx));

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Also the way to wait for the server to start.
#[retry(max = 600, base = "50ms", backoff = "constant", on = Retryable)]
async fn connect(port: u16) -> sqlx::Result<MySqlConnection> {
    MySqlConnection::connect(&format!("mysql://root@127.0.0.1:{port}")).await
}

fn judge(error: sqlx::Error) -> (u16, Option<Verdict>) {
    (
        error
            .as_database_error()
            .unwrap()
            .downcast_ref::<sqlx::mysql::MySqlDatabaseError>()
            .number(),
        Retryable::classify(&error),
    )
}

#[tokio::test]
#[ignore = "needs `mariadbd` on the PATH: cargo test --workspace --test drivers -- --ignored"]
async fn a_deadlock_and_a_lock_timeout_are_transient_and_a_duplicate_is_not() -> sqlx::Result<()> {
    let (folder, port) = (
        tempfile::tempdir()?,
        TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(),
    );
    let mut command = Command::new("mariadbd");
    command.args([
        "--no-defaults",
        "--skip-grant-tables",
        "--user=root",
        "--bind-address=127.0.0.1",
        "--socket=socket",
    ]);
    command
        .arg(format!("--port={port}"))
        .arg("--datadir")
        .arg(folder.path())
        .stderr(Stdio::null());
    let _server = Server(command.spawn()?);

    let (mut one, mut two) = (connect(port).await?, connect(port).await?);
    one.execute(
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); INSERT INTO d.t VALUES (1), (2)",
    )
    .await?;
    assert_eq!(
        judge(one.execute("INSERT INTO d.t VALUES (1)").await.unwrap_err()),
        (1062, Some(Verdict::Stop))
    );

    let [first, second] = [
        "DELETE FROM d.t WHERE id = 1",
        "DELETE FROM d.t WHERE id = 2",
    ];
    for (connection, statement) in [(&mut one, first), (&mut two, second)] {
        connection.execute("BEGIN").await?;
        connection.execute(statement).await?;
    }
    let impatient = "SET STATEMENT innodb_lock_wait_timeout = 0 FOR DELETE FROM d.t WHERE id = 1";
    assert_eq!(
        judge(two.execute(impatient).await.unwrap_err()),
        (1205, Some(Verdict::Conflict))
    );
    let (by_one, by_two) = tokio::join!(one.execute(second), two.execute(first));
    assert_eq!(
        judge(by_one.and(by_two).unwrap_err()),
        (1213, Some(Verdict::Conflict))
    );
    Ok(())
}
