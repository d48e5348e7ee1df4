//! The connection, and the one script that is run over it.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use redis::{Client, Commands, Connection, RedisResult, Script};

use crate::member::{Answer, Member};

const TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Store {
    client: Client,
    connection: Option<Connection>,
    script: Script,
    /// This process's field in each hash.
    field: String,
    is_lost: bool,
}

impl Store {
    pub(crate) fn new(client: Client) -> Self {
        let id = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
        let (script, field) = (Script::new(include_str!("exchange.lua")), format!("member:{id:016x}"));
        Self { client, connection: None, script, field, is_lost: false }
    }

    pub(crate) fn exchange_all(&mut self, members: &mut [Member]) {
        let result = self.try_all(members);
        match (&result, std::mem::replace(&mut self.is_lost, result.is_err())) {
            // Not the error's text, in which a server may repeat the password.
            (Err(error), false) => {
                let error = error.code().unwrap_or(error.category());
                tracing::warn!(event = "store_lost", error, "cannot use the store, so the last share stays");
            }
            (Ok(()), true) => tracing::info!(event = "store_back", "sharing through the store again"),
            _ => {}
        }
    }

    /// After any error the connection is dropped, since an answer may still be on its way.
    fn try_all(&mut self, members: &mut [Member]) -> RedisResult<()> {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        for member in members {
            let report = member.report();
            let mut call = self.script.key(key(member));
            call.arg(&self.field).arg(report.wanted).arg(report.held.map_or(-1, i64::from));
            let (share, pause, skipped) = call.arg(report.pause.as_millis() as u64).invoke(&mut connection)?;
            member.take(&report, &Answer { share, pause: Duration::from_millis(pause), skipped });
        }
        self.connection = Some(connection);
        Ok(())
    }

    fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        Ok(connection)
    }

    /// If this fails, the entries expire.
    pub(crate) fn leave(self, members: &[Member]) {
        let Some(mut connection) = self.connection else { return };
        let _ = members.iter().try_for_each(|member| connection.hdel::<_, _, ()>(key(member), &self.field));
    }
}

fn key(member: &Member) -> String {
    format!("retry-runtime:fleet:{}", member.name())
}
