use std::error::Error;
use std::{fmt, io};

use retry_runtime::http::HttpError;

/// Why a [`download`](super::download()) has failed. Its path is then as it was before.
#[derive(Debug)]
#[non_exhaustive]
pub enum DownloadError {
    /// The request failed, or its response broke off.
    Request(reqwest::Error),
    /// The server was silent for longer than the timeout.
    Silent(io::Error),
    /// The server answered with a status that brings no file, such as 404.
    Status(HttpError),
    /// The server did not send all of one version of the file. The text says how that showed.
    Incomplete(&'static str),
    /// The server compressed the file though it was asked not to, and the client has not decoded
    /// that. This is its `Content-Encoding`.
    Encoded(String),
    /// The file could not be written.
    File(io::Error),
}

impl fmt::Display for DownloadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(_) => f.write_str("the download's request failed"),
            Self::Silent(_) => f.write_str("the download's server fell silent"),
            Self::Status(_) => f.write_str("the download's server did not send the file"),
            Self::Incomplete(why) => write!(f, "the download is incomplete, since {why}"),
            Self::Encoded(encoding) => write!(
                f,
                "the download has the encoding {encoding:?}; switch on reqwest's feature that decodes it"
            ),
            Self::File(_) => f.write_str("the download's file could not be written"),
        }
    }
}

impl Error for DownloadError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Request(error) => Some(error),
            Self::Status(error) => Some(error),
            Self::Silent(error) | Self::File(error) => Some(error),
            Self::Incomplete(_) | Self::Encoded(_) => None,
        }
    }
}

impl From<reqwest::Error> for DownloadError {
    fn from(error: reqwest::Error) -> Self {
        Self::Request(error)
    }
}
