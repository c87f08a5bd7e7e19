//! Reaching the server, and checking that it can keep idem's promise.

use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, Cmd, ErrorKind, InfoDict, IntoConnectionInfo, Pipeline, RedisError, Value};

use super::RedisOptions;
use crate::error::{Error, StoreError};
use crate::store::address;

pub(super) struct Server {
    client: Client,
    options: RedisOptions,
}

pub(super) struct Connection(MultiplexedConnection);

impl Connection {
    /// Keys for which this is the same can go in one script call.
    #[expect(clippy::unused_self)]
    pub fn shard(&self, _key: &[u8]) -> u16 {
        0
    }

    pub async fn send(&self, commands: Vec<Cmd>) -> Result<Vec<Value>, RedisError> {
        let mut pipeline = Pipeline::with_capacity(commands.len());
        for command in commands {
            pipeline.add_command(command);
        }
        self.0.clone().req_packed_commands(&pipeline, 0, pipeline.len()).await
    }
}

impl Server {
    pub fn new(url: &str, options: RedisOptions) -> Result<Self, Error> {
        let malformed = |error: RedisError| Error::config(format!("the Redis URL cannot be used: {error}"));
        let info = address::parse(url)?.into_connection_info().map_err(malformed)?;
        let client =
            Client::open(info.set_tcp_settings(TcpSettings::default().set_nodelay(true))).map_err(malformed)?;
        Ok(Self { client, options })
    }

    pub fn timeout(&self) -> Duration {
        self.options.timeout
    }

    pub async fn connect(&self) -> Result<Connection, Error> {
        let address = self.client.get_connection_info().addr();
        let unreachable = |error| failure(&error).while_doing(format_args!("cannot connect to Redis at {address}"));
        let connect = async {
            let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
            let mut connection =
                self.client.get_multiplexed_async_connection_with_config(&config).await.map_err(unreachable)?;
            // `INFO` works where `CONFIG` is disabled.
            self.check(&redis::cmd("INFO").query_async(&mut connection).await.map_err(unreachable)?)?;
            Ok(Connection(connection))
        };
        tokio::time::timeout(self.timeout(), connect).await.unwrap_or_else(|_| {
            Err(StoreError::refused(format!("Redis at {address} gave no answer within {:?}", self.timeout())).into())
        })
    }

    fn check(&self, info: &InfoDict) -> Result<(), Error> {
        let field = |name| info.get::<String>(name).unwrap_or_default();
        let (version, policy) = (field("redis_version"), field("maxmemory_policy"));
        if version.split('.').next().and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| major < 7) {
            return Err(Error::config(format!("the server is Redis {version}; idem needs Redis 7.0 or later")));
        }
        if field("cluster_enabled") == "1" {
            return Err(Error::config("the server is a node of a Redis Cluster; give a standalone server's URL"));
        }
        if field("maxmemory") != "0" && policy != "noeviction" && !self.options.allow_eviction {
            return Err(Error::config(format!(
                "this Redis may evict idem's records (its maxmemory-policy is `{policy}`), which would let a body \
                 run twice; set the policy to `noeviction`, or accept the risk with `allow_eviction(true)`"
            )));
        }
        if field("role") == "slave" {
            return Err(StoreError::refused("the server is a read-only replica, and idem needs the primary").into());
        }
        Ok(())
    }
}

/// What an error of the client means for the step that met it.
pub(super) fn failure(error: &RedisError) -> StoreError {
    match (error.kind(), error.code()) {
        // The server's own words could repeat the password.
        (ErrorKind::AuthenticationFailed, _) | (_, Some("WRONGPASS" | "NOAUTH")) => {
            StoreError::lasting("authentication failed: the user name or password is wrong or missing")
        }
        (_, Some("WRONGTYPE")) => StoreError::lasting("the record is corrupt: its Redis key holds another type"),
        (_, Some("NOPERM")) | (ErrorKind::InvalidClientConfig, _) => StoreError::lasting(error.clone()),
        _ => StoreError::refused(error.clone()),
    }
}
