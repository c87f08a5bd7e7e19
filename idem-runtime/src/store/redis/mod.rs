//! The Redis store.
//!
//! Steps join a queue (`lane`), and whatever has queued up goes out as one pipeline (`batch`) over a connection that
//! is checked and replaced as needed (`link`, `server`).

mod batch;
mod lane;
mod link;
mod server;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use redis::Value;

use self::batch::Job;
use self::lane::Lanes;
use self::server::Server;
use super::{Answer, Expect, Reply, Store, Stored, Write};
use crate::error::{Error, StoreError};
use crate::id::CallId;
use crate::time::Millis;

/// Records in Redis 7.0 or later, or Valkey, under keys that start with `idem:`.
///
/// [`Idem::connect`](crate::Idem::connect) makes one from a URL. Make it yourself to wrap it in a [`Store`] of your
/// own. Clones share their connections.
#[derive(Clone)]
pub struct RedisStore(Arc<Lanes>);

/// Settings for a [`RedisStore`].
#[derive(Clone, Debug)]
#[must_use]
pub struct RedisOptions {
    timeout: Duration,
    allow_eviction: bool,
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self { timeout: super::DEFAULT_TIMEOUT, allow_eviction: false }
    }
}

impl RedisOptions {
    /// How long a connection may stay silent before it is replaced. The default is three seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// See [`Builder::allow_eviction`](crate::Builder::allow_eviction).
    pub fn allow_eviction(self, allow_eviction: bool) -> Self {
        Self { allow_eviction, ..self }
    }

    /// Connects to `url`, with the checks and errors of [`Builder::connect`](crate::Builder::connect).
    pub async fn connect(self, url: &str) -> Result<RedisStore, Error> {
        Ok(RedisStore(Arc::new(Lanes::open(Server::new(url, self)?).await?)))
    }
}

impl Store for RedisStore {
    fn write(&self, write: &Write) -> Reply<Answer> {
        let (lanes, write) = (self.0.clone(), write.clone());
        Reply::later(async move {
            let (id, is_native) = (write.id(), write.expect() == Expect::Nothing);
            match lanes.run(Job::Write(write)).await? {
                Value::Nil if is_native => Ok(Answer::Written { replaced: None }),
                Value::BulkString(record) => Ok(Answer::Found(Some(Stored { record, remaining: None }))),
                Value::Int(left) => Ok(Answer::Written { replaced: Some(time_left(left)) }),
                // A full server refuses `SET NX` even where it would only have read.
                Value::ServerError(full) if is_native => match stored(lanes.run(Job::Read(id)).await?)? {
                    None => Err(server::failure(&full.into())),
                    found => Ok(Answer::Found(found)),
                },
                found => stored(found).map(Answer::Found),
            }
        })
    }

    fn read(&self, id: CallId) -> Reply<Option<Stored>> {
        let lanes = self.0.clone();
        Reply::later(async move { stored(lanes.run(Job::Read(id)).await?) })
    }
}

fn stored(found: Value) -> Result<Option<Stored>, StoreError> {
    let found: Option<(Vec<u8>, i64)> = parse(found)?;
    Ok(found.map(|(record, left)| Stored { record, remaining: Some(time_left(left)) }))
}

fn parse<T: redis::FromRedisValue>(value: Value) -> Result<T, StoreError> {
    let value = value.extract_error().map_err(|error| server::failure(&error))?;
    // The parser's own message would quote the record.
    redis::from_redis_value(value).map_err(|_| StoreError::unsure("Redis gave an answer of the wrong shape"))
}

/// Reads `PTTL`, which is negative for a key that somebody has made persistent.
fn time_left(millis: i64) -> Duration {
    u64::try_from(millis).map_or(Millis::FOREVER, Millis).into()
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore").finish_non_exhaustive()
    }
}
