//! One request by each client, through a function that makes two attempts at most.

#![allow(
    deprecated,
    reason = "ring builds in seconds, unlike the default provider"
)]

use std::sync::Arc;
use std::time::Duration;

use retry_runtime::retry;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};

use crate::faulty_server::{TRUSTED, Wire};

// Under `built-in`, the runtime's own feature reads reqwest.
#[cfg(feature = "built-in")]
use retry_runtime::on::Transient as ForReqwest;
#[cfg(not(feature = "built-in"))]
retry_runtime::error_class!(ForReqwest, drivers(reqwest));
retry_runtime::error_class!(ForTonic, drivers(tonic));
retry_runtime::error_class!(ForMiddleware, drivers(reqwest_middleware));
retry_runtime::error_class!(ForUreq, drivers(ureq));

#[derive(Clone)]
pub struct Target {
    pub url: String,
    pub wire: Wire,
    /// For the client's own timer.
    pub patience: Duration,
    pub proxy: Option<String>,
}

fn trusting() -> rustls::ClientConfig {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(TRUSTED.cert.der().clone()).unwrap();
    rustls::ClientConfig::builder()
        .with_root_certificates(roots)
        .with_no_client_auth()
}

fn reqwest_client(target: &Target) -> reqwest::Client {
    let mut tls = trusting();
    tls.alpn_protocols
        .extend(target.wire.is_http2.then(|| b"h2".to_vec()));
    let builder = reqwest::Client::builder()
        .no_proxy()
        .retry(reqwest::retry::never())
        .timeout(target.patience);
    let builder = target.proxy.iter().fold(builder, |builder, proxy| {
        builder.proxy(reqwest::Proxy::all(proxy).unwrap())
    });
    let builder = builder.use_preconfigured_tls(tls);
    if target.wire.is_http2 {
        builder.http2_prior_knowledge()
    } else {
        builder.http1_only()
    }
    .build()
    .unwrap()
}

pub async fn by_reqwest(target: &Target, attempts: &mut u32) -> anyhow::Result<()> {
    #[retry(max = 1, base = "1ms", on = ForReqwest)]
    async fn get(
        client: &reqwest::Client,
        url: &str,
        attempts: &mut u32,
    ) -> anyhow::Result<Vec<u8>> {
        *attempts += 1;
        Ok(client
            .get(url)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?)
    }
    get(&reqwest_client(target), &target.url, attempts)
        .await
        .map(drop)
}

pub async fn by_middleware(target: &Target, attempts: &mut u32) -> anyhow::Result<()> {
    use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
    #[retry(max = 1, base = "1ms", on = ForMiddleware)]
    async fn get(
        client: &ClientWithMiddleware,
        url: &str,
        attempts: &mut u32,
    ) -> reqwest_middleware::Result<Vec<u8>> {
        *attempts += 1;
        Ok(client
            .get(url)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?)
    }
    Ok(get(
        &ClientBuilder::new(reqwest_client(target)).build(),
        &target.url,
        attempts,
    )
    .await
    .map(drop)?)
}

#[retry(max = 1, base = "1ms", on = ForUreq)]
pub fn by_ureq(target: &Target, attempts: &mut u32) -> anyhow::Result<()> {
    *attempts += 1;
    get_by_ureq(target).map(drop)
}

#[cfg(not(feature = "older"))]
fn get_by_ureq(target: &Target) -> anyhow::Result<Vec<u8>> {
    use ureq::tls::{Certificate, RootCerts, TlsConfig};
    let roots = RootCerts::Specific(Arc::new(vec![Certificate::from_der(TRUSTED.cert.der())]));
    let config =
        ureq::Agent::config_builder().tls_config(TlsConfig::builder().root_certs(roots).build());
    let proxy = target.proxy.as_deref().map(ureq::Proxy::new).transpose()?;
    let agent = config
        .proxy(proxy)
        .timeout_global(Some(target.patience))
        .build()
        .new_agent();
    Ok(agent.get(&target.url).call()?.body_mut().read_json()?)
}

#[cfg(feature = "older")]
fn get_by_ureq(target: &Target) -> anyhow::Result<Vec<u8>> {
    let builder = ureq::builder()
        .tls_config(Arc::new(trusting()))
        .timeout(target.patience)
        .timeout_connect(target.patience);
    let builder = target.proxy.iter().fold(builder, |builder, proxy| {
        builder.proxy(ureq::Proxy::new(proxy).unwrap())
    });
    Ok(serde_json::from_str(
        &builder.build().get(&target.url).call()?.into_string()?,
    )?)
}

pub async fn by_tonic(target: &Target, attempts: &mut u32) -> anyhow::Result<()> {
    #[retry(max = 1, base = "1ms", on = ForTonic, timeout = limit, timeout_error = |_| Status::internal("ours"))]
    async fn call(channel: &Channel, limit: Duration, attempts: &mut u32) -> Result<(), Status> {
        *attempts += 1;
        let mut client = tonic::client::Grpc::new(channel.clone());
        client
            .ready()
            .await
            .expect("a lazy channel reports its errors in the call");
        client
            .unary(
                Request::new(()),
                "/shop.Shop/Pay".parse().unwrap(),
                NoMessage,
            )
            .await
            .map(drop)
    }
    let (endpoint, patience) = (Endpoint::from_shared(target.url.clone())?, target.patience);
    // `timeout` ends with the head of the response, so only pings find a stall in the body.
    let mut endpoint = endpoint
        .connect_timeout(patience)
        .timeout(patience)
        .http2_keep_alive_interval(patience)
        .keep_alive_timeout(patience);
    if target.wire.is_tls {
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(TRUSTED.cert.pem()));
        #[cfg(not(feature = "older"))]
        let tls = tls.timeout(patience);
        endpoint = endpoint.tls_config(tls)?;
    }
    // The older tonic has no timer for the TLS handshake.
    let limit = if cfg!(feature = "older") && target.wire.is_tls {
        10 * patience
    } else {
        Duration::MAX
    };
    Ok(call(&endpoint.connect_lazy(), limit, attempts).await?)
}

struct NoMessage;

impl Codec for NoMessage {
    type Encode = ();
    type Decode = ();
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for NoMessage {
    type Item = ();
    type Error = Status;

    fn encode(&mut self, (): (), _: &mut EncodeBuf<'_>) -> Result<(), Status> {
        Ok(())
    }
}

impl Decoder for NoMessage {
    type Item = ();
    type Error = Status;

    fn decode(&mut self, _: &mut DecodeBuf<'_>) -> Result<Option<()>, Status> {
        Err(Status::internal("not the message that was expected"))
    }
}
