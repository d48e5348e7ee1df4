//! Real servers on loopback, each in a temporary folder.

#[path = "../../examples/drivers/support/postgres_server.rs"]
mod postgres_server;

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub use postgres_server::Server as Postgres;
use retry_runtime::retry;
use tempfile::TempDir;

pub struct Server {
    process: Child,
    pub folder: TempDir,
    pub port: u16,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

/// It reads what a client sends first, and hangs up.
pub fn hanging_up() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|mut client| drop(client.read(&mut [0; 4096])))
    });
    port
}

/// SQL that fails with this SQLSTATE.
pub fn raise(sqlstate: &str) -> &'static str {
    format!("DO $$ BEGIN RAISE 'now' USING ERRCODE = '{sqlstate}'; END $$").leak()
}

impl Server {
    fn start(program: &str, arguments: impl FnOnce(&Path, u16) -> Vec<String>) -> Self {
        #[retry(max = 600, base = "50ms", backoff = "constant")]
        fn wait_for(port: u16) -> std::io::Result<TcpStream> {
            TcpStream::connect(("127.0.0.1", port))
        }
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let mut command = Command::new(program);
        command
            .args(arguments(folder.path(), port))
            .current_dir(&folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let process = command
            .spawn()
            .unwrap_or_else(|error| panic!("is {program} installed? {error}"));
        let server = Self {
            process,
            folder,
            port,
        };
        wait_for(port).unwrap();
        // So that it has let go of that connection, where a test counts them.
        std::thread::sleep(Duration::from_millis(100));
        server
    }

    pub fn mariadb() -> Self {
        let fixed = "--no-defaults --skip-grant-tables --user=root --bind-address=127.0.0.1 \
                     --socket=socket --innodb-snapshot-isolation=ON --max-connections=10";
        Self::start("mariadbd", |folder, port| {
            let own = [
                format!("--port={port}"),
                format!("--datadir={}", folder.display()),
            ];
            fixed
                .split_whitespace()
                .map(String::from)
                .chain(own)
                .collect()
        })
    }

    pub fn redis(more: &str) -> Self {
        Self::start("redis-server", |_, port| {
            let arguments = format!("--port {port} --bind 127.0.0.1 --unixsocket socket {more}");
            arguments.split_whitespace().map(String::from).collect()
        })
    }

    /// It watches `primary` under the name "main".
    pub fn sentinel(primary: &Self) -> Self {
        Self::start("redis-server", |folder, port| {
            let settings = format!(
                "port {port}\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 {} 1\nsentinel \
                 down-after-milliseconds main 1000\n",
                primary.port
            );
            std::fs::write(folder.join("sentinel.conf"), settings).unwrap();
            vec!["sentinel.conf".to_owned(), "--sentinel".to_owned()]
        })
    }

    /// It has one connection to the server for three clients, who wait 1 s for it.
    pub fn pgbouncer(server: &Postgres) -> Self {
        Self::start("pgbouncer", |folder, port| {
            let settings = format!(
                "[databases]\npostgres = host=127.0.0.1 port={} \
                 user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = \
                 {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users\npool_mode = \
                 transaction\ndefault_pool_size = 1\nmax_client_conn = 3\nquery_wait_timeout = \
                 1\nignore_startup_parameters = extra_float_digits\n",
                server.port
            );
            std::fs::write(folder.join("settings.ini"), settings).unwrap();
            std::fs::write(folder.join("users"), r#""postgres" """#).unwrap();
            // It refuses to run as root.
            let user = if postgres_server::is_root() {
                &["-u", "postgres"][..]
            } else {
                &[]
            };
            user.iter()
                .chain(&["settings.ini"])
                .map(|word| word.to_string())
                .collect()
        })
    }

    pub fn stop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
