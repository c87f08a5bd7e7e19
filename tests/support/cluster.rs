//! A Redis Cluster that can be resharded and failed over.

use std::time::Duration;

use super::redis::{Redis, Replicated, wait_until};
use crate::certificates::Transport;
use crate::process::free_port;

const SLOTS: usize = 16384;

/// A cluster that fails over only when it is told to, so that a loaded machine does not change it. Its methods block.
pub struct Cluster {
    /// Each primary with its replicas. The slots start out evenly spread, in this order.
    pub shards: Vec<Replicated>,
    /// The shard of each slot.
    owners: Vec<usize>,
    transport: Transport,
}

impl Cluster {
    /// Starts `shards` primaries with `replicas` each, all with further command-line options.
    pub fn start(transport: Transport, shards: usize, replicas: usize, options: &[&str]) -> Self {
        let node = || {
            let bus = free_port().to_string();
            let cluster = ["--cluster-enabled", "yes", "--cluster-port", &bus, "--cluster-node-timeout", "300000"];
            Redis::over(transport, &[&cluster, &["--cluster-allow-replica-migration", "no"][..], options].concat())
        };
        let shard = |_| Replicated { primary: node(), replicas: std::iter::repeat_with(node).take(replicas).collect() };
        let owners = (0..SLOTS).map(|slot| slot * shards / SLOTS).collect();
        let cluster = Self { shards: (0..shards).map(shard).collect(), owners, transport };
        for (index, Replicated { primary, .. }) in cluster.shards.iter().enumerate() {
            let [first, end] = [index, index + 1].map(|index| (index * SLOTS).div_ceil(shards));
            primary.run::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
            primary.run::<()>(&["CLUSTER", "ADDSLOTSRANGE", &first.to_string(), &(end - 1).to_string()]);
        }
        cluster.gossip();
        for Replicated { primary, replicas } in &cluster.shards {
            for replica in replicas {
                let replicate = ["CLUSTER", "REPLICATE", &id(primary)];
                wait_until("a replica knows its primary", || replica.try_run::<()>(&replicate).is_ok());
                replica.wait_until_following(primary);
            }
        }
        wait_until("the cluster is up", || {
            cluster.gossip();
            cluster.nodes().all(|node| {
                node.run::<String>(&["CLUSTER", "NODES"]).matches("slave").count() == shards * replicas
                    && node.run::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
            })
        });
        cluster
    }

    /// Its URL, which names every primary.
    pub fn url(&self) -> String {
        self.transport.url("+cluster", self.shards.iter().map(|shard| shard.primary.public_port), "")
    }

    /// Primaries and replicas.
    pub fn nodes(&self) -> impl Iterator<Item = &Redis> {
        self.shards.iter().flat_map(Replicated::all)
    }

    /// The index of the shard that serves `slot`.
    pub fn shard_of(&self, slot: u16) -> usize {
        self.owners[usize::from(slot)]
    }

    /// Moves `slot` and its keys to the shard `to`.
    pub fn move_slot(&mut self, slot: u16, to: usize) {
        if self.shard_of(slot) != to {
            self.begin_move(slot, to);
            self.finish_move(slot, to);
        }
    }

    /// Marks `slot` as on its way to the shard `to`, where its new keys go from now on.
    pub fn begin_move(&self, slot: u16, to: usize) {
        let (source, target) = (&self.shards[self.shard_of(slot)].primary, &self.shards[to].primary);
        set_slot(target, slot, "IMPORTING", source);
        set_slot(source, slot, "MIGRATING", target);
    }

    /// Moves the keys of a slot that is on its way.
    pub fn move_keys(&self, slot: u16, to: usize) {
        let (source, port) = (&self.shards[self.shard_of(slot)].primary, self.shards[to].primary.public_port);
        let list = ["CLUSTER", "GETKEYSINSLOT", &slot.to_string(), "1000"];
        let migrate = ["MIGRATE", "127.0.0.1", &port.to_string(), "", "0", "60000", "KEYS"];
        while let keys @ [_, ..] = &source.run::<Vec<String>>(&list)[..] {
            source.run::<()>(&migrate.into_iter().chain(keys.iter().map(String::as_str)).collect::<Vec<_>>());
        }
    }

    /// Moves what is left of a slot that is on its way, and gives it to its new shard.
    pub fn finish_move(&mut self, slot: u16, to: usize) {
        self.move_keys(slot, to);
        let (target, others) = (&self.shards[to].primary, self.shards.iter().map(|shard| &shard.primary));
        // Unless the target takes an epoch above all others, late gossip gives the slot back and leaves it ownerless.
        let newest = others.clone().map(|primary| epoch(primary, "cluster_my_epoch")).max().unwrap();
        wait_until("the target knows the newest epoch", || epoch(target, "cluster_current_epoch") >= newest);
        for primary in std::iter::once(target).chain(others) {
            set_slot(primary, slot, "NODE", target);
        }
        self.owners[usize::from(slot)] = to;
    }

    /// Promotes the first replica of `shard` at once, whatever it has missed. The old primary takes its place in
    /// [`Replicated::replicas`], and may be dead or stopped.
    pub fn fail_over(&mut self, shard: usize) {
        self.shards[shard].replicas[0].run::<()>(&["CLUSTER", "FAILOVER", "TAKEOVER"]);
        self.shards[shard].promoted(0);
    }

    /// Makes each node tell all others of itself now. Left alone, it tells one of them a second.
    fn gossip(&self) {
        for node in self.nodes() {
            let (_, bus): (String, String) = node.run(&["CONFIG", "GET", "cluster-port"]);
            for other in self.nodes().filter(|other| other.port != node.port) {
                other.run::<()>(&["CLUSTER", "MEET", "127.0.0.1", &node.public_port.to_string(), &bus]);
            }
        }
        std::thread::sleep(Duration::from_millis(250));
    }
}

fn id(node: &Redis) -> String {
    node.run(&["CLUSTER", "MYID"])
}

fn epoch(node: &Redis, field: &str) -> u64 {
    node.run::<redis::InfoDict>(&["CLUSTER", "INFO"]).get(field).unwrap()
}

fn set_slot(node: &Redis, slot: u16, state: &str, other: &Redis) {
    node.run::<()>(&["CLUSTER", "SETSLOT", &slot.to_string(), state, &id(other)]);
}
