//! A loopback server that answers with any bytes at all, and then closes the connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

pub struct RawRequest {
    pub method: String,
    pub path: String,
    headers: Vec<String>,
}

impl RawRequest {
    pub fn header(&self, name: &str) -> Option<&str> {
        let value = |line: &'_ String| line.split_once(": ").is_some_and(|(key, _)| key == name);
        Some(&self.headers.iter().find(|line| value(line))?[name.len() + 2..])
    }
}

/// Gives its URL, without a slash at the end.
pub fn serve(mut reply: impl FnMut(&RawRequest) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let mut lines = (&mut reader)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            let Some(first) = lines.next() else { continue };
            let mut words = first.split(' ').map(str::to_owned);
            let request = RawRequest {
                method: words.next().unwrap(),
                path: words.next().unwrap(),
                headers: lines.collect(),
            };
            let length = request
                .header("content-length")
                .map_or(0, |length| length.parse().unwrap());
            // The client may have gone.
            let _ = reader.read_exact(&mut vec![0; length]);
            let _ = (&stream).write_all(&reply(&request));
        }
    });
    url
}

/// Each of the `headers` ends in CRLF.
pub fn response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 {status} -\r\nconnection: close\r\n{headers}\r\n").as_bytes(),
        body,
    ]
    .concat()
}
