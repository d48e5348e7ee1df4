//! The connection, and the one script that is run over it.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use redis::{Client, Connection, RedisError, RedisResult, Script};
use retry_runtime::fleet::Callers;

use crate::member::{Answer, Member};

const TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Store {
    client: Client,
    connection: Option<Connection>,
    script: Script,
    /// Names this process's fields in each hash.
    id: String,
    is_lost: bool,
}

impl Store {
    pub(crate) fn new(client: Client) -> Self {
        let id = format!(
            "{:016x}",
            RandomState::new().hash_one((std::process::id(), SystemTime::now()))
        );
        Self {
            client,
            connection: None,
            script: Script::new(include_str!("exchange.lua")),
            id,
            is_lost: false,
        }
    }

    pub(crate) fn exchange_all(&mut self, members: &mut [Member], is_leaving: bool) {
        let result = self.try_all(members, is_leaving);
        match (
            &result,
            std::mem::replace(&mut self.is_lost, result.is_err()),
        ) {
            (Err(error), false) => {
                tracing::warn!(
                    event = "store_lost",
                    error,
                    "cannot use the store, so the last share stays"
                );
                members.iter().for_each(Member::go_on_alone);
            }
            (Ok(()), true) => {
                tracing::info!(event = "store_back", "sharing through the store again")
            }
            _ => {}
        }
    }

    /// After any error the connection is dropped, since an answer may still be on its way.
    fn try_all(&mut self, members: &mut [Member], is_leaving: bool) -> Result<(), String> {
        let mut connection = self
            .connection
            .take()
            .map_or_else(|| self.connect(), Ok)
            .map_err(without_password)?;
        for member in members {
            self.exchange(member, is_leaving, &mut connection)
                .map_err(|error| error.to_string())?;
        }
        self.connection = Some(connection);
        Ok(())
    }

    fn exchange(
        &self,
        member: &mut Member,
        is_leaving: bool,
        connection: &mut Connection,
    ) -> RedisResult<()> {
        let (report, millis) = (member.report(is_leaving), |time: Duration| {
            time.as_millis() as u64
        });
        let mut call = self
            .script
            .key(format!("retry-runtime:fleet:{}", member.name()));
        call.arg((
            &self.id,
            report.wanted,
            report.held.map_or(-1, i64::from),
            millis(report.turn),
            millis(report.owed),
        ));
        let occupied = String::from_iter(
            report
                .occupied
                .iter()
                .map(|(share, time)| format!(" {share} {}", millis(*time))),
        );
        call.arg((
            occupied,
            is_leaving,
            report.needed,
            millis(report.needed_for),
        ));
        for (callers, left, is_news) in &report.pauses {
            call.arg((name_of(*callers), millis(*left), is_news));
        }
        let (share, held, first_turn, skipped, pauses): (_, _, _, _, Vec<(String, u64)>) =
            call.invoke(connection)?;
        let pauses = pauses
            .iter()
            .filter_map(|(name, left)| Some((named(name)?, Duration::from_millis(*left))));
        let first_turn = Duration::from_millis(first_turn);
        member.take(
            &report,
            &Answer {
                share,
                held,
                first_turn,
                pauses: pauses.collect(),
                skipped,
            },
        );
        Ok(())
    }

    fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        Ok(connection)
    }
}

/// A server that refuses a login may repeat the password.
fn without_password(error: RedisError) -> String {
    if error.is_io_error() {
        error.to_string()
    } else {
        error.code().unwrap_or(error.category()).to_owned()
    }
}

fn name_of(callers: Callers) -> String {
    match callers {
        Callers::All => "all".to_owned(),
        Callers::WithoutKey => "none".to_owned(),
        Callers::Key(hash) => format!("{hash:016x}"),
    }
}

fn named(name: &str) -> Option<Callers> {
    match name {
        "all" => Some(Callers::All),
        "none" => Some(Callers::WithoutKey),
        hash => u64::from_str_radix(hash, 16).ok().map(Callers::Key),
    }
}
