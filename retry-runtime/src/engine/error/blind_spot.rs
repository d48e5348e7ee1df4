//! Guesses why a class made nothing of an error, for a warning. Nothing is retried on these
//! guesses.

use super::chain::Link;
use super::text::text_of;

#[derive(Clone, Copy)]
pub(crate) enum BlindSpot {
    HiddenSource,
    /// An index into [`DRIVERS`], which keeps a failure small.
    #[cfg_attr(
        not(feature = "tracing"),
        expect(dead_code, reason = "only the log names it")
    )]
    Driver(u8),
}

struct Driver {
    /// Its own name, and those of the drivers that include it.
    names: &'static [&'static str],
    /// How the path of its error type begins.
    path: &'static str,
    /// How the `Debug` text of its errors begins.
    texts: &'static [&'static str],
}

const DRIVERS: &[Driver] = &[
    Driver {
        names: &["sqlx", "sea_orm"],
        path: "sqlx_core::",
        texts: &[
            "PgDatabaseError",
            "MySqlDatabaseError",
            "SqliteError {",
            "PoolTimedOut",
        ],
    },
    Driver {
        names: &["tokio_postgres", "deadpool_postgres"],
        path: "tokio_postgres::",
        texts: &["DbError { severity", "Error { kind: Closed"],
    },
    Driver {
        names: &["rusqlite", "sea_orm"],
        path: "rusqlite::",
        texts: &["SqliteFailure("],
    },
    Driver {
        names: &["sea_orm"],
        path: "sea_orm::",
        texts: &[],
    },
    Driver {
        names: &["diesel"],
        path: "diesel::",
        texts: &["DatabaseError(SerializationFailure"],
    },
    Driver {
        names: &["redis"],
        path: "redis::",
        texts: &[],
    },
    Driver {
        names: &["tonic"],
        path: "tonic::",
        texts: &["Status { code"],
    },
    Driver {
        names: &["ureq"],
        path: "ureq::",
        texts: &["StatusCode(", "ConnectionFailed", "Transport(Transport {"],
    },
];

/// How the `Debug` text of an error of io, of a client or of a pool begins.
const OTHER_ERRORS: &[&str] = &[
    "Os {",
    "Kind(",
    "Custom {",
    "Error {",
    "reqwest::Error",
    "HttpError",
    "Elapsed(",
    "Timeout(",
    "DatabaseError(",
];

impl BlindSpot {
    /// The name in `error_class!` of the driver that no class reads.
    #[cfg(feature = "tracing")]
    pub(crate) fn driver(self) -> Option<&'static str> {
        let Self::Driver(index) = self else {
            return None;
        };
        DRIVERS.get(usize::from(index))?.names.first().copied()
    }

    /// For a class that reads these `drivers`, or `None` if that is not known.
    pub(crate) fn find<'a>(
        type_name: &str,
        links: impl Iterator<Item = Link<'a>>,
        drivers: Option<&[&str]>,
    ) -> Option<Self> {
        // An io error is no driver's, and hides nothing.
        let mut links = links
            .skip_while(|link| link.is::<std::io::Error>())
            .peekable();
        if links.peek().is_none() && type_name == std::any::type_name::<std::io::Error>() {
            return None;
        }
        let texts = Vec::from_iter(links.map(|link| text_of(format_args!("{link:?}"))));
        let is_its = |driver: &&Driver| {
            type_name.starts_with(driver.path)
                || texts.iter().any(|text| begins_with(text, driver.texts))
        };
        let is_unread = |driver: &&Driver| {
            drivers.is_some_and(|read| !driver.names.iter().any(|it| read.contains(it)))
        };
        let hides = |(at, text): (usize, &String)| hides_source(text, texts.get(at + 1));
        match (0..)
            .zip(DRIVERS)
            .find(|(_, driver)| is_its(driver))
            .filter(|(_, driver)| is_unread(driver))
        {
            Some((index, _)) => Some(Self::Driver(index)),
            None if DRIVERS
                .iter()
                .any(|driver| type_name.starts_with(driver.path)) =>
            {
                None
            }
            None => texts
                .iter()
                .enumerate()
                .any(hides)
                .then_some(Self::HiddenSource),
        }
    }
}

fn begins_with(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

/// `Io(Os { … })` gives `Os { … }`.
fn field(text: &str) -> Option<&str> {
    let (name, rest) = text.split_once('(')?;
    name.chars()
        .all(char::is_alphanumeric)
        .then_some(rest.strip_suffix(')')?)
}

/// Whether an error wraps another, which is not its source.
fn hides_source(text: &str, source: Option<&String>) -> bool {
    let Some(wrapped) = field(text) else {
        return false;
    };
    match source {
        Some(source) => wrapped != source && wrapped.contains(source.as_str()),
        None => {
            begins_with(wrapped, OTHER_ERRORS)
                || DRIVERS
                    .iter()
                    .any(|driver| begins_with(wrapped, driver.texts))
        }
    }
}
