//! What the tests and the benchmarks share: throw-away servers on loopback.
#![allow(clippy::missing_panics_doc, reason = "a test should stop at the first surprise")]

mod certificates;
mod cluster;
mod connection;
mod database;
#[cfg(doctest)]
mod manual;
mod process;
mod proxy;
mod redis;
mod scratch;
mod sentinel;

pub use certificates::{Certificates, Transport};
pub use cluster::Cluster;
pub use connection::Db;
pub use database::{Database, Server};
pub use process::{Process, free_port};
pub use proxy::Proxy;
pub use sentinel::Sentinels;

pub use self::redis::{Redis, Replicated, acl};
