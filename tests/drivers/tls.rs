//! A certificate that the client does not trust.

use std::net::TcpListener;
use std::sync::Arc;

use retry_runtime::on::Transient;
use retry_runtime::retry;
use retry_runtime::testing::Sandbox;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection};

#[tokio::test]
#[allow(
    deprecated,
    reason = "ring builds in seconds, unlike the default provider"
)]
async fn a_certificate_failure_is_permanent_though_reqwest_calls_it_a_connect_error()
-> anyhow::Result<()> {
    #[retry(on = Transient)]
    async fn get(client: &reqwest::Client, url: &str) -> reqwest::Result<reqwest::Response> {
        client.get(url).send().await
    }
    let _ = rustls::crypto::ring::default_provider().install_default();
    let self_signed = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]);
    let (own, trusted) = (self_signed()?, self_signed()?);
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let config = Arc::new(
        ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.into()], key)?,
    );
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("https://{}/", listener.local_addr()?);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = ServerConnection::new(config.clone())
                .unwrap()
                .complete_io(&mut stream);
        }
    });

    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([reqwest::Certificate::from_der(trusted.cert.der())?])
        .build()?;
    let sandbox = Sandbox::enter();
    let error = get(&client, &url).await.unwrap_err();
    assert!(
        error.is_connect() && format!("{error:?}").contains("InvalidCertificate"),
        "{error:?}"
    );
    assert!(sandbox.waits().is_empty());
    Ok(())
}
