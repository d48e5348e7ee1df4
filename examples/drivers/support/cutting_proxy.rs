//! A loopback proxy to PostgreSQL that cuts connections at random.

use std::io;
use std::sync::{Arc, Mutex};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const CHANCE_AT_COMMIT: f64 = 0.1;
const CHANCE_ELSEWHERE: f64 = 0.01;

/// Gives the port to connect to.
pub async fn start(server_port: u16) -> io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (port, rng) = (
        listener.local_addr()?.port(),
        Arc::new(Mutex::new(Xoshiro256PlusPlus::seed_from_u64(1))),
    );
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let rng = rng.clone();
            tokio::spawn(relay(client, server_port, move |chance| {
                rng.lock().is_ok_and(|mut rng| rng.random_bool(chance))
            }));
        }
    });
    Ok(port)
}

async fn relay(
    mut client: TcpStream,
    server_port: u16,
    happens: impl Fn(f64) -> bool,
) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", server_port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut request, mut reply) = ([0; 8192], [0; 8192]);
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let request = &request[..length?];
                let is_commit = request.windows(6).any(|word| word == b"COMMIT");
                let is_cut = happens(if is_commit { CHANCE_AT_COMMIT } else { CHANCE_ELSEWHERE });
                // Half of the cuts lose the request, and half the reply.
                if request.is_empty() || (is_cut && happens(0.5)) {
                    return Ok(());
                }
                server.write_all(request).await?;
                if is_cut {
                    return server.read(&mut reply).await.map(drop);
                }
            }
            length = server.read(&mut reply) => match length? {
                0 => return Ok(()),
                length => client.write_all(&reply[..length]).await?,
            },
        }
    }
}
