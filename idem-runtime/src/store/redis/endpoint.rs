//! One server's address, with what it takes to log in there.

use std::fmt;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, ConnectionInfo, IntoConnectionInfo, RedisError};
use url::Url;

use super::failure::failure;
use crate::error::{Error, StoreError};

/// It holds a password, so it shows its address and nothing else.
#[derive(Clone)]
pub(super) struct Endpoint(pub ConnectionInfo);

impl Endpoint {
    /// Reads the URL of one server. A parameter that would be ignored is an error: it may be a misspelt `ca`.
    pub fn new(url: &Url) -> Result<Self, Error> {
        let known: &[_] = match url.scheme() {
            "rediss" | "valkeys" => &["ca", "cert", "key", "protocol"],
            "redis" | "valkey" => &["protocol"],
            _ => &["db", "user", "pass", "protocol"],
        };
        if url.fragment().is_some() || url.query_pairs().any(|(name, _)| !known.contains(&&*name)) {
            return Err(Error::config(format!(
                "the Redis URL has a `#` or an unknown parameter; `{}:` takes {}",
                url.scheme(),
                known.join(", ")
            )));
        }
        let info = url.clone().into_connection_info().map_err(unusable)?;
        #[cfg(feature = "tls")]
        let info = super::tls::configure(info, url)?;
        Ok(Self(info.set_tcp_settings(TcpSettings::default().set_nodelay(true))))
    }

    /// Opens a connection, with no time limit.
    pub async fn dial(&self) -> Result<MultiplexedConnection, RedisError> {
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        Client::open(self.0.clone())?.get_multiplexed_async_connection_with_config(&config).await
    }

    pub fn unreachable(&self, error: &RedisError) -> StoreError {
        failure(error).while_doing(format_args!("cannot connect to Redis at {self}"))
    }

    /// Another server with the same login and certificates. An empty `host` means this one's.
    #[cfg(any(feature = "cluster", feature = "sentinel"))]
    pub fn at(&self, host: &str, port: u16) -> Self {
        use redis::ConnectionAddr::{Tcp, TcpTls};

        let mut address = self.0.addr().clone();
        if let Tcp(own_host, own_port) | TcpTls { host: own_host, port: own_port, .. } = &mut address {
            *own_port = port;
            if !host.is_empty() {
                host.clone_into(own_host);
            }
        }
        Self(self.0.clone().set_addr(address))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.addr().fmt(f)
    }
}

pub(super) fn unusable(flaw: impl fmt::Display) -> Error {
    Error::config(format!("the Redis URL cannot be used: {flaw}"))
}
