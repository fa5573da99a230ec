//! HTTPS in front of a fake server, with a certificate from a private authority.

use std::{net::TcpListener, sync::Arc, thread};

use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject},
    },
};

use super::Server;

pub const AUTHORITY: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/it/support/certificates/authority.pem"
);

/// Starts an HTTPS proxy in front of `server`, and returns its address.
pub fn with_tls(server: &Server) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let behind = server.url.replace("http://", "");
    let relay = async move {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        while let Ok((client, _)) = listener.accept().await {
            let behind = behind.clone();
            tokio::spawn(async move {
                let mut client = acceptor().accept(client).await?;
                tokio::io::copy_bidirectional(
                    &mut client,
                    &mut tokio::net::TcpStream::connect(behind).await?,
                )
                .await
            });
        }
    };
    thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(relay)
    });
    url
}

/// Creates the TLS acceptor. The certificate's Ed25519 key is not a secret: it is 32 bytes with the value 7.
fn acceptor() -> TlsAcceptor {
    let key = [
        hex::decode("302e020100300506032b657004220420").unwrap(),
        vec![7; 32],
    ]
    .concat();
    let certificate =
        CertificateDer::from_pem_slice(include_bytes!("certificates/loopback.pem")).unwrap();
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    Arc::new(
        config
            .with_single_cert(vec![certificate], PrivatePkcs8KeyDer::from(key).into())
            .unwrap(),
    )
    .into()
}
