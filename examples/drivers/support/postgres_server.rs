//! A private PostgreSQL server on loopback, in a temporary folder. `PG_BIN` may name the folder
//! that holds `pg_ctl`.

#![allow(dead_code, reason = "the example and each test use a part of it")]

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub struct Server {
    folder: TempDir,
    pub port: u16,
}

impl Server {
    pub fn start() -> Result<Self> {
        Self::made_by(
            "initdb",
            &["--no-sync", "--auth=trust", "--username=postgres"],
        )
    }

    /// A read-only copy that follows this server.
    pub fn standby(&self) -> Result<Self> {
        Self::made_by(
            "pg_basebackup",
            &[
                "--no-sync",
                "--checkpoint=fast",
                "--write-recovery-conf",
                "-d",
                &self.url(),
            ],
        )
    }

    fn made_by(program: &str, arguments: &[&str]) -> Result<Self> {
        let server = Self {
            folder: tempfile::tempdir()?,
            port: TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(),
        };
        if is_root() {
            run(Command::new("chown")
                .arg("postgres")
                .arg(server.folder.path()))?;
        }
        run(server.program(program).args(arguments))?;
        server.control("start")?;
        Ok(server)
    }

    /// It comes back as a read-only standby, as a former primary does after a failover.
    pub fn demote(&self) -> Result<()> {
        self.control("stop")?;
        std::fs::write(self.folder.path().join("data/standby.signal"), "")?;
        self.control("start")
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// The same server, by its Unix socket.
    pub fn socket_url(&self) -> String {
        format!(
            "postgres:///postgres?host={}&port={}&user=postgres",
            self.folder.path().display(),
            self.port
        )
    }

    /// `start`, `stop`, `restart` or `promote`. It returns when that is done.
    pub fn control(&self, action: &str) -> Result<()> {
        let options = "-c listen_addresses=127.0.0.1 -c fsync=off -c deadlock_timeout=20ms";
        run(self.program("pg_ctl").args([
            action,
            "--wait",
            "--log=server.log",
            "-o",
            &format!(
                "-p {} -k '{}' {options}",
                self.port,
                self.folder.path().display()
            ),
        ]))
    }

    fn program(&self, name: &str) -> Command {
        // Debian keeps these programs off the PATH.
        let debian = || {
            Some(
                std::fs::read_dir("/usr/lib/postgresql")
                    .ok()?
                    .flatten()
                    .map(|e| e.path())
                    .max()?
                    .join("bin"),
            )
        };
        let program = std::env::var_os("PG_BIN")
            .map(PathBuf::from)
            .or_else(debian)
            .unwrap_or_default()
            .join(name);
        // PostgreSQL refuses to run as root.
        let mut command = if is_root() {
            Command::new("runuser")
        } else {
            Command::new(&program)
        };
        if is_root() {
            command.args(["-u", "postgres", "--"]).arg(program);
        }
        command
            .current_dir(self.folder.path())
            .args(["--pgdata", "data"]);
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.control("stop");
    }
}

pub fn is_root() -> bool {
    Command::new("id")
        .arg("-u")
        .output()
        .is_ok_and(|id| id.stdout == b"0\n")
}

fn run(command: &mut Command) -> Result<()> {
    let output = command
        .output()
        .with_context(|| format!("is PostgreSQL installed? could not run {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
