//! A loopback server for HTTP/1.1 and HTTP/2 that plays a script, and notes what it was sent.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::TcpListener;

#[derive(Clone, Copy, Debug)]
pub enum Reply {
    Status(u16),
    With(u16, &'static str, &'static str),
    /// Closes the connection, or resets the stream.
    HangUp,
    Hang,
    /// Answers once the server has got this many requests, and a moment later.
    After(usize, u16),
}

pub struct Server {
    pub url: String,
    /// The method, the header `x-mark` and the body of each request.
    seen: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// The script's last reply repeats.
    pub async fn start(script: &[Reply]) -> Self {
        let (listener, seen) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let server = Self {
            url: format!("http://{}/", listener.local_addr().unwrap()),
            seen: seen.clone(),
        };
        let script = Arc::<[Reply]>::from(script);
        let service = hyper::service::service_fn(move |request| {
            answer(request, script.clone(), seen.clone())
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (builder, service) =
                    (auto::Builder::new(TokioExecutor::new()), service.clone());
                tokio::spawn(async move {
                    builder
                        .serve_connection(TokioIo::new(stream), service)
                        .await
                });
            }
        });
        server
    }

    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }
}

async fn answer(
    request: http::Request<Incoming>,
    script: Arc<[Reply]>,
    seen: Arc<Mutex<Vec<String>>>,
) -> Result<http::Response<String>, tower::BoxError> {
    let (head, body) = request.into_parts();
    let line = format!(
        "{} {:?} {:?}",
        head.method,
        head.headers.get("x-mark"),
        body.collect().await?.to_bytes()
    );
    let number = {
        let mut seen = seen.lock().unwrap();
        seen.push(line);
        seen.len()
    };
    let response = match script[number.min(script.len()) - 1] {
        Reply::Status(status) => http::Response::builder().status(status),
        Reply::With(status, name, value) => {
            http::Response::builder().status(status).header(name, value)
        }
        Reply::HangUp => return Err("hang up".into()),
        Reply::After(requests, status) => {
            while seen.lock().unwrap().len() < requests {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            tokio::time::sleep(Duration::from_millis(100 * number as u64)).await;
            http::Response::builder().status(status)
        }
        Reply::Hang => std::future::pending().await,
    };
    Ok(response
        .header("x-number", number)
        .body(format!("answer {number}"))?)
}
