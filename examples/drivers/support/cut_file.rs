//! A file on a loopback server that hangs up in the middle of every response.

#[path = "../../support/http_server.rs"]
pub mod http_server;

use std::io;
use std::sync::LazyLock;

use http_server::{Reply, serve};

/// A prime, so that no misplaced part matches by chance.
const PERIOD: usize = 65_521;
static PATTERN: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..PERIOD).map(|at| (at ^ (at >> 8)) as u8).collect());

/// The file's bytes from this offset on.
pub fn contents(from: usize, length: usize) -> Vec<u8> {
    PATTERN.repeat(length / PERIOD + 2)[from % PERIOD..][..length].to_vec()
}

/// Gives the URL.
pub fn serve_file(size: usize, cut_after: usize) -> io::Result<String> {
    let address = serve(move |request| {
        let from = request.header("range").and_then(|range| {
            range
                .strip_prefix("bytes=")?
                .strip_suffix('-')?
                .parse()
                .ok()
        });
        let (status, from) = from.map_or((200, 0), |from| (206, from));
        let rest = size.saturating_sub(from);
        let range = if status == 206 {
            format!("Content-Range: bytes {from}-{}/{size}\r\n", size - 1)
        } else {
            String::new()
        };
        let head = format!(
            "HTTP/1.1 {status} -\r\nConnection: close\r\n{range}ETag: \"1\"\r\nContent-Length: \
             {rest}\r\n\r\n"
        );
        Reply::Raw([head.into_bytes(), contents(from, rest.min(cut_after))].concat())
    })?;
    Ok(format!("http://{address}/file"))
}
