//! The certificates that a `rediss://` URL names.

use std::io;
use std::sync::Arc;

use redis::{Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, RedisError, TlsCertificates};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::Url;

use super::endpoint::unusable;
use crate::error::Error;

/// Adds the files that `url` names to `info`, if it is for TLS. Without `ca`, the system's roots are trusted.
pub(super) fn configure(info: ConnectionInfo, url: &Url) -> Result<ConnectionInfo, Error> {
    if !matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
        return Ok(info);
    }
    // The client takes the process's provider, and panics if there is none and rustls was built with two.
    if CryptoProvider::get_default().is_none() {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that sqlx uses")]
        let provider = ring::default_provider();
        _ = provider.install_default();
    }
    let client_tls = match (certificates(url, "cert")?, file(url, "key")?) {
        (Some(client_cert), Some(client_key)) => Some(ClientTlsConfig { client_cert, client_key }),
        (None, None) => None,
        _ => return Err(unusable("give both `cert` and `key`, or neither")),
    };
    let client = Client::build_with_tls(info, TlsCertificates { client_tls, root_cert: certificates(url, "ca")? });
    Ok(client.map_err(unusable)?.get_connection_info().clone())
}

fn file(url: &Url, parameter: &str) -> Result<Option<Vec<u8>>, Error> {
    let read = url.query_pairs().find(|(name, _)| name == parameter).map(|(_, path)| std::fs::read(&*path));
    read.transpose().map_err(|flaw| unusable(format_args!("cannot read the file that `{parameter}` names: {flaw}")))
}

fn certificates(url: &Url, parameter: &str) -> Result<Option<Vec<u8>>, Error> {
    match file(url, parameter)? {
        Some(pem) if CertificateDer::from_pem_slice(&pem).is_err() => {
            Err(unusable(format_args!("the file that `{parameter}` names holds no PEM certificate")))
        }
        pem => Ok(pem),
    }
}

/// Whether the server's certificate was rejected, which no new try will change.
pub(super) fn is_distrust(error: &RedisError) -> bool {
    use std::error::Error;

    let cause = || {
        let io = error.source()?.downcast_ref::<Arc<dyn Error + Send + Sync>>()?.downcast_ref::<io::Error>()?;
        io.get_ref()?.downcast_ref::<rustls::Error>()
    };
    matches!(cause(), Some(rustls::Error::InvalidCertificate(_)))
}
