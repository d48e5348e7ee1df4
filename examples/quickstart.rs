//! Connects to a loopback server that refuses connections at first: once blocking, and once async.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Mutex;

use retry_runtime::events::{self, Event};
use retry_runtime::on::ConnectionError;
use retry_runtime::retry;
use tokio::io::AsyncReadExt;

#[retry(max = 3, base = "500ms", jitter = "full", on = ConnectionError)]
fn fetch(address: SocketAddr) -> io::Result<String> {
    let mut greeting = String::new();
    TcpStream::connect(address)?.read_to_string(&mut greeting)?;
    Ok(greeting)
}

#[retry(max = 3, base = "500ms", jitter = "full", on = ConnectionError)]
async fn fetch_async(address: SocketAddr) -> io::Result<String> {
    let mut greeting = String::new();
    tokio::net::TcpStream::connect(address)
        .await?
        .read_to_string(&mut greeting)
        .await?;
    Ok(greeting)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let _printer = events::subscribe(|event| match event {
        Event::Retry {
            attempt,
            wait,
            error: Some(error),
            ..
        } => {
            println!("  attempt {attempt}: {}; waiting {wait:.0?}", error.text);
        }
        Event::End {
            attempts, reason, ..
        } => println!("  attempt {attempts}: {reason}"),
        _ => {}
    });

    println!("sync");
    let (address, _server) = late_server()?;
    println!("  the server says: {}", fetch(address)?);

    println!("async");
    let (address, _server) = late_server()?;
    println!("  the server says: {}", fetch_async(address).await?);
    Ok(())
}

/// A server that starts listening after two failed attempts. Going by attempts, not by time, it is
/// never too late.
fn late_server() -> io::Result<(SocketAddr, events::Subscription)> {
    // Bound but not listening: connections are refused, and no other program can take the port.
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let address = socket.local_addr()?;
    let socket = Mutex::new(Some(socket));
    let starter = events::subscribe(move |event| {
        let is_time = matches!(event, Event::Retry { attempt: 2, .. });
        if let Some(socket) = socket.lock().unwrap().take_if(|_| is_time) {
            let listener = socket
                .listen(1)
                .and_then(|listener| listener.into_std())
                .expect("the port is ours");
            std::thread::spawn(move || greet(&listener));
        }
    });
    Ok((address, starter))
}

fn greet(listener: &TcpListener) -> io::Result<()> {
    listener.set_nonblocking(false)?;
    listener.accept()?.0.write_all(b"hello")
}
