//! What the tests and the benchmarks share: throw-away servers on loopback.
#![allow(clippy::missing_panics_doc, reason = "a test should stop at the first surprise")]

mod connection;
mod database;
mod process;
mod proxy;
mod redis;

pub use connection::Db;
pub use database::{Database, Server};
pub use process::{Process, free_port};
pub use proxy::Proxy;

pub use self::redis::Redis;
