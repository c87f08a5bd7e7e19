//! A Redis server, alone or with replicas.

use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::certificates::{Certificates, Transport};
use crate::process::{Process, free_port};
use crate::scratch;

/// The least that idem's user must be allowed, as docs/stores.md gives it.
pub mod acl {
    /// On every server that holds records.
    pub const RECORDS: &str = "~idem:* +info +set +eval +evalsha +mget +hmget +hset +pttl +pexpire +time +wait";
    /// Also, on the nodes of a cluster.
    pub const CLUSTER: &str = "+cluster|nodes +cluster|slots +asking";
    /// On Sentinels.
    pub const SENTINEL: &str = "+sentinel|master +sentinel|get-master-addr-by-name";

    /// `url`, with the login that [`Redis::add_user`](crate::Redis::add_user) creates.
    pub fn log_in(url: &str) -> String {
        url.replacen("://", "://idem:hunter2%2C%40@", 1)
    }
}

/// A Redis of its own, which saves nothing unless it is told to. `IDEM_TEST_REDIS` names another program to run.
pub struct Redis {
    process: Option<Process>,
    /// Its port on 127.0.0.1, without TLS.
    pub port: u16,
    /// The port for its transport.
    pub public_port: u16,
    transport: Transport,
    options: Vec<String>,
    directory: TempDir,
}

impl Redis {
    /// Starts one with default settings.
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// Starts one with further command-line options.
    pub fn with(options: &[&str]) -> Self {
        Self::over(Transport::Plain, options)
    }

    /// Starts one that clients and other servers reach by `transport`.
    pub fn over(transport: Transport, options: &[&str]) -> Self {
        let (port, directory) = (free_port(), scratch::directory());
        let (mut public_port, mut settings) = (port, Vec::new());
        if transport == Transport::Tls {
            let Certificates { ca, cert, key, .. } = Certificates::shared();
            public_port = free_port();
            let tls = format!("--tls-port {public_port} --tls-replication yes --tls-cluster yes --tls-auth-clients no");
            let files = ["--tls-ca-cert-file", ca, "--tls-cert-file", cert, "--tls-key-file", key];
            settings.extend(tls.split(' ').chain(files).map(String::from));
        }
        settings.extend(options.iter().map(ToString::to_string));
        // Sentinels write down here what they have learnt, and make the servers do so.
        std::fs::write(directory.path().join("redis.conf"), "repl-diskless-sync-delay 0\n").unwrap();
        let mut redis = Self { process: None, port, public_port, transport, options: settings, directory };
        redis.restart();
        redis
    }

    /// Kills it.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Kills it, and starts it again on the same port and files.
    pub fn restart(&mut self) {
        self.stop();
        let program = std::env::var("IDEM_TEST_REDIS").unwrap_or_else(|_| "redis-server".into());
        let (port, directory) = (self.port.to_string(), self.directory.path());
        let (config, log) = (directory.join("redis.conf"), directory.join("log"));
        let mut command = vec![&*program, config.to_str().unwrap(), "--bind", "127.0.0.1", "--port", &port];
        command.extend(["--save", "", "--dir", directory.to_str().unwrap()]);
        command.extend(self.options.iter().map(String::as_str));
        let process = self.process.insert(Process::start(&command, &log, "KILL"));
        process.wait_for_port(self.port, &log);
        process.wait_for_port(self.public_port, &log);
    }

    /// Sends it a signal, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        assert!(self.process.as_ref().is_some_and(|process| process.signal(name)));
    }

    /// Its URL.
    pub fn url(&self) -> String {
        self.transport.url("", [self.public_port], "")
    }

    /// Runs one command on a connection of its own.
    #[track_caller]
    pub fn run<T: redis::FromRedisValue>(&self, command: &[&str]) -> T {
        self.try_run(command).unwrap()
    }

    /// Like [`run`](Self::run), for a command that may fail.
    pub fn try_run<T: redis::FromRedisValue>(&self, command: &[&str]) -> redis::RedisResult<T> {
        let mut connection = redis::Client::open(("127.0.0.1", self.port))?.get_connection()?;
        redis::Cmd::new().arg(command).query(&mut connection)
    }

    /// A field of `INFO`, or nothing if it has none or is down.
    pub fn info(&self, field: &str) -> String {
        self.try_run::<redis::InfoDict>(&["INFO", "all"]).ok().and_then(|info| info.get(field)).unwrap_or_default()
    }

    /// Creates the user `idem` with the password `hunter2,@` and just these rules.
    pub fn add_user(&self, rules: &str) {
        let command = ["ACL", "SETUSER", "idem", "reset", "on", ">hunter2,@"].into_iter().chain(rules.split(' '));
        self.run::<()>(&command.collect::<Vec<_>>());
    }

    /// Makes it a replica of `primary`, and waits until it is in step.
    pub fn follow(&self, primary: &Self) {
        let command = ["REPLICAOF", "127.0.0.1", &primary.public_port.to_string()];
        wait_until("a server has loaded its data", || self.try_run::<()>(&command).is_ok());
        self.wait_until_following(primary);
    }

    /// Waits until both know that it is a replica of `primary` that has been synced.
    pub fn wait_until_following(&self, primary: &Self) {
        let online = format!("port={},state=online", self.public_port);
        wait_until("a replica is in step", || {
            self.info("master_link_status") == "up" && primary.run::<String>(&["INFO", "replication"]).contains(&online)
        });
    }
}

/// A primary and its replicas.
pub struct Replicated {
    /// The server that takes writes.
    pub primary: Redis,
    /// The others.
    pub replicas: Vec<Redis>,
}

impl Replicated {
    /// Starts them, each with further command-line options, and waits until they are in step.
    pub fn start(transport: Transport, replicas: usize, options: &[&str]) -> Self {
        let start = || Redis::over(transport, options);
        let servers = Self { primary: start(), replicas: std::iter::repeat_with(start).take(replicas).collect() };
        servers.replicas.iter().for_each(|replica| replica.follow(&servers.primary));
        servers
    }

    /// The primary, and then the replicas.
    pub fn all(&self) -> impl Iterator<Item = &Redis> {
        std::iter::once(&self.primary).chain(&self.replicas)
    }

    /// Notes that a replica has changed places with the primary.
    pub(crate) fn promoted(&mut self, replica: usize) {
        std::mem::swap(&mut self.primary, &mut self.replicas[replica]);
    }
}

/// Blocks until `holds`, for longer than anything takes on a loaded machine.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(2);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
