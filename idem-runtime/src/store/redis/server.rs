//! Reaching a primary, and checking that it can keep idem's promise.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{Cmd, InfoDict, Pipeline, RedisError, Value};

use super::RedisOptions;
use super::endpoint::Endpoint;
use super::replicas::Replicas;
use crate::error::{Error, StoreError};
use crate::id::CallId;

/// Gives the hash slot of a record in a cluster.
pub(super) type SlotOf = fn(CallId) -> u16;

#[derive(Clone)]
pub(super) struct Server {
    pub endpoint: Endpoint,
    pub options: RedisOptions,
    /// Given just where the server is a node of a cluster.
    pub slot_of: Option<SlotOf>,
    /// Whether commands are for slots that the node is still importing.
    pub is_asking: bool,
    /// Whether it has been known to have a replica. That is never forgotten.
    pub is_replicated: Arc<AtomicBool>,
}

pub(super) struct Connection {
    wire: MultiplexedConnection,
    is_asking: bool,
    pub opened: Instant,
    pub replicas: Replicas,
}

impl Connection {
    /// Returns one reply for each command.
    pub async fn send(&self, commands: Vec<Cmd>) -> Result<Vec<Value>, RedisError> {
        let mut pipeline = Pipeline::with_capacity(commands.len());
        for command in commands {
            if self.is_asking {
                pipeline.cmd("ASKING");
            }
            pipeline.add_command(command);
        }
        let replies = self.wire.clone().req_packed_commands(&pipeline, 0, pipeline.len()).await?;
        Ok(if self.is_asking { replies.into_iter().skip(1).step_by(2).collect() } else { replies })
    }
}

impl Server {
    pub fn new(endpoint: Endpoint, options: RedisOptions, slot_of: Option<SlotOf>) -> Self {
        Self { endpoint, options, slot_of, is_asking: false, is_replicated: Arc::default() }
    }

    pub fn timeout(&self) -> Duration {
        self.options.timeout
    }

    /// Records for which this is the same can go in one script call.
    pub fn slot(&self, id: CallId) -> u16 {
        self.slot_of.map_or(0, |slot_of| slot_of(id))
    }

    pub async fn connect(&self) -> Result<Connection, Error> {
        let (endpoint, timeout) = (&self.endpoint, self.timeout());
        let connect = async {
            let unreachable = |error| endpoint.unreachable(&error);
            let mut wire = endpoint.dial().await.map_err(unreachable)?;
            // `INFO` works where `CONFIG` is disabled.
            let info = redis::cmd("INFO").query_async(&mut wire).await.map_err(unreachable)?;
            self.check(&info)?;
            let replicas = Replicas::new(&self.options, self.is_replicated.clone(), &info);
            Ok(Connection { wire, is_asking: self.is_asking, opened: Instant::now(), replicas })
        };
        tokio::time::timeout(timeout, connect).await.unwrap_or_else(|_| {
            Err(StoreError::refused(format!("Redis at {endpoint} gave no answer within {timeout:?}")).into())
        })
    }

    fn check(&self, info: &InfoDict) -> Result<(), Error> {
        let field = |name| info.get::<String>(name).unwrap_or_default();
        let (server, version, policy) = (&self.endpoint, field("redis_version"), field("maxmemory_policy"));
        let flaw = if version.split('.').next().is_some_and(|major| major.parse().is_ok_and(|major: u32| major < 7)) {
            format!("is Redis {version}; idem needs Redis 7.0 or later")
        } else if info.contains_key(&"sentinel_masters") {
            "is a Sentinel; start the URL with redis+sentinel://".into()
        } else if field("cluster_enabled") == "1" && self.slot_of.is_none() {
            "is a node of a Redis Cluster; start the URL with redis+cluster://".into()
        } else if field("maxmemory") != "0" && policy != "noeviction" && !self.options.allow_eviction {
            format!(
                "may evict idem's records (its maxmemory-policy is `{policy}`), which would let a body run twice; \
                 set the policy to `noeviction`, or accept the risk with `allow_eviction(true)`"
            )
        } else if field("role") == "slave" {
            let cause = format!("the server at {server} is a read-only replica, and idem needs the primary");
            return Err(StoreError::refused(cause).into());
        } else {
            return Ok(());
        };
        Err(Error::config(format!("the server at {server} {flaw}")))
    }
}
