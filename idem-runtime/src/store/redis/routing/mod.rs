//! Primaries that change: a cluster's, or the one that Sentinels watch.
//!
//! A [`Directory`] tells which primary serves which slots, and is asked again now and then and whenever a step meets
//! trouble (`survey`). Each step goes to its primary and follows it if it moves (`router`). Each primary has queues
//! and connections of its own (`node`), so one that hangs holds up no other.
//!
//! The redis crate's clients for these would not send a `WAIT` on the connection that wrote.

#[cfg(feature = "cluster")]
pub(super) mod cluster;
mod node;
mod router;
#[cfg(feature = "sentinel")]
pub(super) mod sentinel;
mod survey;

use std::ops::RangeInclusive;
use std::time::Duration;

use redis::RedisResult;
use redis::aio::MultiplexedConnection;
use url::Url;

use super::endpoint::{Endpoint, unusable};
use super::server::SlotOf;
use crate::error::Error;
use crate::store::address;

/// A way to learn the [`Layout`].
trait Directory: Send + Sync + 'static {
    /// What the servers in the URL must be.
    const INFORMANT: &str;
    /// How often to ask while all is well.
    const PERIOD: Duration;
    /// Without it, all records are in slot zero.
    const SLOT_OF: Option<SlotOf>;

    fn ask(
        &self,
        informant: &Endpoint,
        connection: &mut MultiplexedConnection,
    ) -> impl Future<Output = RedisResult<Layout>> + Send;
}

/// One server's view of the primaries.
struct Layout {
    /// Of two views, the one with the higher epoch is the newer.
    epoch: u64,
    shards: Vec<Shard>,
    /// Further servers that can be asked.
    informants: Vec<Endpoint>,
}

struct Shard {
    slots: RangeInclusive<u16>,
    primary: Endpoint,
    is_replicated: bool,
}

/// Splits `redis+kind://login@one,two/rest` into `redis://login@one/rest` and `redis://login@two/rest`.
fn split_hosts(url: &str, default_port: u16) -> Result<Vec<Url>, Error> {
    let (scheme, rest) = url.split_once("://").ok_or_else(|| unusable("`//` must follow its scheme"))?;
    let scheme = scheme.split_once('+').map_or(scheme, |(base, _)| base);
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let one = |host: &str| {
        let mut url = address::parse(&format!("{scheme}://{login}{}{rest}", host.trim()))?;
        url.set_port(url.port().or(Some(default_port))).map_err(|()| unusable("a host is missing"))?;
        Ok(url)
    };
    hosts.split(',').map(one).collect()
}
