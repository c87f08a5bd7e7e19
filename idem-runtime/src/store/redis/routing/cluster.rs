//! Redis Cluster: any node tells which primary serves which slots.

use std::collections::HashSet;
use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{ErrorKind, RedisResult, Value, from_redis_value, from_redis_value_ref};

use super::router::Router;
use super::{Directory, Layout, Shard, split_hosts};
use crate::error::Error;
use crate::id::CallId;
use crate::store::Store;
use crate::store::redis::endpoint::Endpoint;
use crate::store::redis::server::SlotOf;
use crate::store::redis::{RedisOptions, batch};

const DEFAULT_PORT: u16 = 6379;
const SLOTS: u16 = 16384;

pub async fn connect(url: &str, options: RedisOptions) -> Result<impl Store + use<>, Error> {
    let seeds = split_hosts(url, DEFAULT_PORT)?.iter().map(Endpoint::new).collect::<Result<_, _>>()?;
    Router::connect(Cluster::default(), seeds, options).await
}

/// A record's key has no hash tag, so all of it counts.
fn slot(id: CallId) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(&batch::key(id)) % SLOTS
}

#[derive(Default)]
struct Cluster {
    /// The ids of the nodes that have had a replica, dead or alive, or have been one.
    replicated: Mutex<HashSet<String>>,
}

impl Directory for Cluster {
    const INFORMANT: &str = "a node of a Redis Cluster";
    const PERIOD: Duration = Duration::from_secs(10);
    const SLOT_OF: Option<SlotOf> = Some(slot);

    async fn ask(&self, informant: &Endpoint, connection: &mut MultiplexedConnection) -> RedisResult<Layout> {
        // Only `NODES` lists replicas that have failed, and only `SLOTS` gives the addresses meant for clients.
        let (nodes, ranges): (String, Vec<Vec<Value>>) =
            redis::pipe().cmd("CLUSTER").arg("NODES").cmd("CLUSTER").arg("SLOTS").query_async(connection).await?;
        let mut layout = Layout { epoch: 0, shards: Vec::new(), informants: Vec::new() };
        let mut replicated = self.replicated.lock();
        for line in nodes.lines() {
            if let [id, _, _, primary, _, _, epoch, ..] = line.split(' ').collect::<Vec<_>>()[..] {
                layout.epoch = layout.epoch.max(epoch.parse().unwrap_or(0));
                if primary != "-" {
                    replicated.extend([id.into(), primary.into()]);
                }
            }
        }
        for range in &ranges {
            let [first, last, primary, replicas @ ..] = &range[..] else { return Err(MALFORMED.into()) };
            let (id, primary) = member(informant, primary)?;
            for replica in replicas {
                layout.informants.push(member(informant, replica)?.1);
            }
            layout.informants.push(primary.clone());
            let slots = from_redis_value_ref(first)?..=from_redis_value_ref(last)?;
            layout.shards.push(Shard { slots, primary, is_replicated: replicated.contains(&id) });
        }
        Ok(layout)
    }
}

const MALFORMED: (ErrorKind, &str) = (ErrorKind::UnexpectedReturnType, "the reply to CLUSTER SLOTS is malformed");

/// A node's id and address, from its entry in `CLUSTER SLOTS`.
fn member(informant: &Endpoint, entry: &Value) -> RedisResult<(String, Endpoint)> {
    let fields = entry.as_sequence().and_then(|fields| fields.get(..3)).ok_or(MALFORMED)?;
    let (host, port, id): (Option<String>, _, _) = from_redis_value(Value::Array(fields.into()))?;
    Ok((id, informant.at(&host.unwrap_or_default(), port)))
}
