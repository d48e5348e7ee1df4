//! A loopback server that fails every request in one way, over HTTP/1.1 or HTTP/2, plain or under
//! TLS.

#![allow(
    deprecated,
    reason = "ring builds in seconds, unlike the default provider"
)]

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rcgen::{CertifiedKey, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    /// Before it reads anything, so under TLS, in the handshake.
    OnAccept,
    BeforeHead,
    InHead,
    InBody,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Refuse,
    Close(When),
    Reset(When),
    Stall(When),
    /// RST_STREAM with this code.
    ResetStream(When, u8),
    /// GOAWAY with this code. Before the head it disowns the request; in the body a close follows.
    GoAway(When, u8),
    /// A whole response, with this status.
    Status(u16),
    /// The same, with a proxy's page as its body.
    Page(u16),
    BadJson,
    /// Bytes that are not of the protocol.
    Nonsense,
    BadCertificate,
}

#[derive(Clone, Copy, Debug)]
pub struct Wire {
    pub is_http2: bool,
    pub is_tls: bool,
}

fn self_signed() -> CertifiedKey<KeyPair> {
    rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap()
}

pub static TRUSTED: LazyLock<CertifiedKey<KeyPair>> = LazyLock::new(|| {
    let _ = rustls::crypto::ring::default_provider().install_default();
    self_signed()
});

/// Gives its URL.
pub fn start(wire: Wire, fault: Fault) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "{}://{}/",
        if wire.is_tls { "https" } else { "http" },
        listener.local_addr().unwrap()
    );
    let stranger = (fault == Fault::BadCertificate).then(self_signed);
    let identity = stranger.as_ref().unwrap_or(LazyLock::force(&TRUSTED));
    let (certificate, key) = (
        identity.cert.der().clone(),
        PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into()),
    );
    let mut config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    config
        .alpn_protocols
        .extend(wire.is_http2.then(|| b"h2".to_vec()));
    let tls = wire.is_tls.then(|| Arc::new(config));
    if fault != Fault::Refuse {
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let tls = tls.clone();
                std::thread::spawn(move || serve(&socket, tls, wire, fault));
            }
        });
    }
    url
}

trait Stream: Read + Write {}

impl<S: Read + Write> Stream for S {}

fn serve(
    mut socket: &TcpStream,
    tls: Option<Arc<ServerConfig>>,
    wire: Wire,
    fault: Fault,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    if fault.when() != Some(When::OnAccept) {
        let mut stream: Box<dyn Stream> = match tls {
            Some(config) => Box::new(StreamOwned::new(
                ServerConnection::new(config).unwrap(),
                socket,
            )),
            None => Box::new(socket),
        };
        if wire.is_http2 {
            answer_http2(&mut stream, fault)
        } else {
            answer_http1(&mut stream, fault)
        }?;
        stream.flush()?;
    }
    settle();
    match fault {
        Fault::Reset(_) => return socket2::SockRef::from(socket).set_linger(Some(Duration::ZERO)),
        Fault::Close(_) | Fault::GoAway(When::InBody, _) => socket.shutdown(Shutdown::Write)?,
        _ => {}
    }
    io::copy(&mut socket, &mut io::sink()).map(drop)
}

/// Lets the client take in what has been sent, so that the fault comes where it is meant to.
fn settle() {
    std::thread::sleep(Duration::from_millis(20));
}

impl Fault {
    fn when(self) -> Option<When> {
        match self {
            Self::Close(when) | Self::Reset(when) | Self::Stall(when) => Some(when),
            Self::ResetStream(when, _) | Self::GoAway(when, _) => Some(when),
            _ => None,
        }
    }

    /// The status and the body of the response that it would give if nothing stopped it.
    fn response(self) -> (u16, &'static [u8]) {
        match self {
            Self::Status(status) => (status, b""),
            Self::Page(status) => (status, b"<html>sorry</html>"),
            Self::BadJson => (200, b"[1, 2, x]"),
            // As JSON or as a gRPC message, any start of this asks for more.
            _ => (200, b"[1, 2, 3]"),
        }
    }

    /// What is sent of a response.
    fn cut(self, head: Vec<u8>, start_of_body: Vec<u8>, rest: Vec<u8>) -> Vec<u8> {
        match self.when() {
            None => [head, start_of_body, rest].concat(),
            Some(When::InBody) => [head, start_of_body].concat(),
            Some(When::InHead) => head[..12].to_vec(),
            Some(When::OnAccept | When::BeforeHead) => Vec::new(),
        }
    }
}

fn answer_http1(stream: &mut dyn Stream, fault: Fault) -> io::Result<()> {
    let mut request = Vec::new();
    while !request.ends_with(b"\r\n\r\n") {
        request.extend(read(stream, 1)?);
    }
    if fault == Fault::Nonsense {
        return stream.write_all(b"220 this is no web server\r\n\r\n");
    }
    let (status, body) = fault.response();
    let head = format!(
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let (start, rest) = body.split_at(body.len() / 2);
    stream.write_all(&fault.cut(head.into(), start.into(), rest.into()))
}

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;

fn read(stream: &mut dyn Stream, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

fn frame(kind: u8, flags: u8, stream_id: &[u8], payload: &[u8]) -> Vec<u8> {
    [
        &(payload.len() as u32).to_be_bytes()[1..],
        &[kind, flags],
        stream_id,
        payload,
    ]
    .concat()
}

/// A literal header, as HPACK writes it.
fn header(name: &str, value: &str) -> Vec<u8> {
    [
        &[0, name.len() as u8],
        name.as_bytes(),
        &[value.len() as u8],
        value.as_bytes(),
    ]
    .concat()
}

/// Returns after the first request, unless the connection is still fit for another.
fn answer_http2(stream: &mut dyn Stream, fault: Fault) -> io::Result<()> {
    read(stream, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".len())?;
    stream.write_all(&frame(SETTINGS, 0, &[0; 4], &[]))?;
    let mut is_grpc = false;
    loop {
        let head = read(stream, 9)?;
        read(
            stream,
            u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize,
        )?;
        let (kind, flags, id) = (head[3], head[4], &head[5..]);
        is_grpc |= kind == DATA;
        if kind == SETTINGS && flags & ACK == 0 {
            stream.write_all(&frame(SETTINGS, ACK, &[0; 4], &[]))?;
        }
        if !matches!(kind, DATA | HEADERS) || flags & END_STREAM == 0 {
            continue;
        }
        let (status, body) = fault.response();
        let (start, rest) = if is_grpc && status == 200 {
            (&[0, 0, 0, 0, 2, 0][..], &[0][..])
        } else {
            body.split_at(body.len() / 2)
        };
        let length = (start.len() + rest.len()).to_string();
        let fields = [
            header(":status", &status.to_string()),
            if is_grpc {
                Vec::new()
            } else {
                header("content-length", &length)
            },
        ];
        let head = frame(
            HEADERS,
            END_HEADERS,
            if fault == Fault::Nonsense {
                &[0; 4]
            } else {
                id
            },
            &fields.concat(),
        );
        stream.write_all(&fault.cut(
            head,
            frame(DATA, 0, id, start),
            frame(DATA, END_STREAM, id, rest),
        ))?;
        match fault {
            Fault::ResetStream(_, code) => {
                settle();
                stream.write_all(&frame(RST_STREAM, 0, id, &[0, 0, 0, code]))?;
            }
            Fault::GoAway(when, code) => {
                settle();
                let last_id = if when == When::InBody { id } else { &[0; 4] };
                return stream.write_all(&frame(
                    GOAWAY,
                    0,
                    &[0; 4],
                    &[last_id, &[0, 0, 0, code]].concat(),
                ));
            }
            Fault::Status(_) | Fault::Page(_) | Fault::BadJson => {}
            _ => return Ok(()),
        }
    }
}
