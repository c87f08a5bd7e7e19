//! A primary and its replicas, watched by Sentinels.

use std::collections::HashMap;

use crate::certificates::Transport;
use crate::redis::{Redis, Replicated, wait_until};

const SERVICE: &str = "shop";

/// Three Sentinels that fail over only when they are told to, so that a loaded machine does not make them. Its
/// methods block.
pub struct Sentinels {
    /// The servers that they watch.
    pub servers: Replicated,
    /// The Sentinels themselves.
    pub sentinels: [Redis; 3],
    transport: Transport,
}

impl Sentinels {
    /// Starts them, and a primary with `replicas` that all have further command-line options.
    pub fn start(transport: Transport, replicas: usize, options: &[&str]) -> Self {
        let servers = Replicated::start(transport, replicas, options);
        let sentinels = [(); 3].map(|()| Redis::over(transport, &["--sentinel"]));
        let port = servers.primary.public_port.to_string();
        for sentinel in &sentinels {
            sentinel.run::<()>(&["SENTINEL", "MONITOR", SERVICE, "127.0.0.1", &port, "2"]);
            sentinel.run::<()>(&["SENTINEL", "SET", SERVICE, "down-after-milliseconds", "300000"]);
        }
        let is_ready = |sentinel: &Redis| state(sentinel)["num-slaves"] == replicas.to_string();
        wait_until("the Sentinels know the replicas", || sentinels.iter().all(is_ready));
        Self { servers, sentinels, transport }
    }

    /// Their URL.
    pub fn url(&self) -> String {
        let ports = self.sentinels.iter().map(|sentinel| sentinel.public_port);
        self.transport.url("+sentinel", ports, &format!("/{SERVICE}"))
    }

    /// Makes the last Sentinel promote a replica, whose place in [`Replicated::replicas`] the old primary takes. That
    /// may be dead or stopped. If it is alive, it goes on taking writes for some seconds.
    pub fn fail_over(&mut self) {
        let [.., leader] = &self.sentinels;
        wait_until("a failover starts", || leader.try_run::<()>(&["SENTINEL", "FAILOVER", SERVICE]).is_ok());
        let mut promoted = None;
        wait_until("a replica is promoted", || {
            let (_, port): (String, u16) = leader.run(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE]);
            promoted = self.servers.replicas.iter().position(|replica| replica.public_port == port);
            promoted.is_some()
        });
        self.servers.promoted(promoted.unwrap());
    }
}

fn state(sentinel: &Redis) -> HashMap<String, String> {
    sentinel.run(&["SENTINEL", "MASTER", SERVICE])
}
