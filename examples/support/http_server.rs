//! A tiny HTTP server on loopback that can also misbehave, for the examples and their tests.

#![allow(dead_code, reason = "each example uses a part of it")]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

pub struct Request {
    pub path: String,
    /// Its last line.
    pub body: String,
    headers: Vec<String>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut pairs = self.headers.iter().filter_map(|line| line.split_once(':'));
        pairs
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.trim())
    }
}

pub enum Reply {
    Ok(String),
    Status(u16),
    RetryAfter(u16, &'static str),
    /// Promises a longer body than it sends.
    Truncate,
    /// These bytes, and no more.
    Raw(Vec<u8>),
    /// Closes without a word.
    Close,
    Reset,
    /// Says nothing until the client goes away.
    Hang,
}

/// Serves one request on each connection, until the process ends.
pub fn serve(
    handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> io::Result<SocketAddr> {
    let (listener, handler) = (TcpListener::bind("127.0.0.1:0")?, Arc::new(handler));
    let address = listener.local_addr()?;
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handler = handler.clone();
            std::thread::spawn(move || answer(stream, &*handler));
        }
    });
    Ok(address)
}

fn answer(mut stream: TcpStream, handler: &impl Fn(&Request) -> Reply) -> io::Result<()> {
    // The request is only peeked at, because closing a socket with unread data is how to send a
    // reset.
    let mut bytes = [0; 4096];
    let mut length = 0;
    while !is_whole(&String::from_utf8_lossy(&bytes[..length])) {
        length = stream.peek(&mut bytes)?;
        if length == 0 || length == bytes.len() {
            return Ok(());
        }
    }
    let headers: Vec<_> = String::from_utf8_lossy(&bytes[..length])
        .lines()
        .map(str::to_owned)
        .collect();
    let path = headers[0].split(' ').nth(1).unwrap_or("/").to_owned();
    let body = headers.last().cloned().unwrap_or_default();
    let (status, header, body, missing) = match handler(&Request {
        path,
        body,
        headers,
    }) {
        Reply::Raw(raw) => {
            return stream
                .read_exact(&mut bytes[..length])
                .and_then(|()| stream.write_all(&raw));
        }
        Reply::Ok(body) => (200, String::new(), body, 0),
        Reply::Status(status) => (status, String::new(), String::new(), 0),
        Reply::RetryAfter(status, hint) => {
            (status, format!("Retry-After: {hint}\r\n"), String::new(), 0)
        }
        Reply::Truncate => (200, String::new(), "[1, ".to_owned(), 100),
        Reply::Close => return stream.read_exact(&mut bytes[..length]),
        Reply::Reset => return Ok(()),
        Reply::Hang => return stream.read_to_end(&mut Vec::new()).map(drop),
    };
    stream.read_exact(&mut bytes[..length])?;
    let length = body.len() + missing;
    let response = format!(
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: \
         {length}\r\n{header}\r\n{body}"
    );
    stream.write_all(response.as_bytes())
}

fn is_whole(request: &str) -> bool {
    let Some((head, body)) = request.split_once("\r\n\r\n") else {
        return false;
    };
    let length = head.lines().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length:")?
            .trim()
            .parse()
            .ok()
    });
    body.len() >= length.unwrap_or(0)
}

/// A client to match. Gives the body of a 200, and any other status as an `HttpError`.
pub fn get(address: SocketAddr, path: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n").as_bytes())?;
    let (mut response, mut status_line) = (BufReader::new(stream), String::new());
    response.read_line(&mut status_line)?;
    let rest = io::read_to_string(response)?;
    match status_line
        .split(' ')
        .nth(1)
        .and_then(|status| status.parse().ok())
    {
        Some(200) => Ok(rest
            .split_once("\r\n\r\n")
            .map_or("", |(_, body)| body)
            .to_owned()),
        Some(status) => {
            let hint = rest
                .lines()
                .find_map(|line| line.strip_prefix("Retry-After:"));
            Err(retry_runtime::http::HttpError::new(status)
                .retry_after(hint.unwrap_or_default())
                .into())
        }
        None => Err(io::ErrorKind::ConnectionAborted.into()),
    }
}
