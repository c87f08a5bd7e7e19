//! Real processes and real servers, under real faults. No body may run twice, and no quota be exceeded.
//!
//! Each test makes 10,000 calls at least, or as many as `IDEM_CHAOS_CALLS` says.

mod ledger;

use std::thread::sleep;
use std::time::{Duration, Instant};

use ledger::Ledger;
use support::Transport::Plain;
use support::{Cluster, Process, Redis, Sentinels, Server};

const DURABLE: [&str; 4] = ["--appendonly", "yes", "--appendfsync", "always"];

/// Runs three workers on `url`. In each round one is killed, one is paused for longer than its lease, and `fault`
/// strikes the store. After each of these, new effects must happen again.
fn endure(name: &str, url: &str, mut fault: impl FnMut(usize)) {
    let calls = std::env::var("IDEM_CHAOS_CALLS").map_or(10_000, |calls| calls.parse().unwrap());
    let mut ledger = Ledger::new();
    let (path, log) = (ledger.file.path().display().to_string(), tempfile::NamedTempFile::new().unwrap());
    let start = || Process::start(&[env!("CARGO_BIN_EXE_hammer"), url, &path], log.path(), "KILL");
    let recovers = |ledger: &mut Ledger| {
        ledger.audit();
        let (enough, deadline) = (ledger.effects() + 300, Instant::now() + Duration::from_mins(2));
        while ledger.effects() < enough {
            assert!(
                Instant::now() < deadline,
                "no progress: {:?}\n{:?}",
                ledger.endings,
                std::fs::read_to_string(&log)
            );
            sleep(Duration::from_millis(20));
            ledger.audit();
        }
    };
    let mut workers = [start(), start(), start()];
    let mut rounds = 0;
    while rounds < 2 || ledger.calls() < calls {
        recovers(&mut ledger);
        workers[rounds % 3] = start();
        let paused = &workers[(rounds + 1) % 3];
        assert!(paused.signal("STOP"));
        sleep(Duration::from_millis(1200));
        assert!(paused.signal("CONT"));
        recovers(&mut ledger);
        fault(rounds);
        rounds += 1;
    }
    recovers(&mut ledger);
    drop(workers);
    ledger.audit();
    println!("{name}: {} calls, {} effects, {rounds} rounds, {:?}", ledger.calls(), ledger.effects(), ledger.endings);
}

#[test]
#[ignore = "needs Redis"]
fn redis_is_killed_and_restarted() {
    let mut redis = Redis::with(&DURABLE);
    endure("restarts", &redis.url(), |_| redis.restart());
}

#[test]
#[ignore = "needs Redis"]
fn redis_is_full_and_cuts_its_connections() {
    let redis = Redis::start();
    endure("maxmemory", &redis.url(), |_| {
        for limit in ["1", "0"] {
            redis.run::<()>(&["CONFIG", "SET", "maxmemory", limit]);
            for command in [&["CLIENT", "KILL", "TYPE", "normal"][..], &["SCRIPT", "FLUSH"]] {
                sleep(Duration::from_millis(100));
                redis.run::<()>(command);
            }
        }
    });
}

#[test]
#[ignore = "needs Redis"]
fn sentinel_replaces_a_dead_primary() {
    let mut watched = Sentinels::start(Plain, 1, &[]);
    endure("Sentinel", &watched.url(), |_| {
        watched.servers.primary.stop();
        watched.fail_over();
        let servers = &mut watched.servers;
        servers.replicas[0].restart();
        servers.replicas[0].follow(&servers.primary);
    });
}

#[test]
#[ignore = "needs Redis"]
fn a_cluster_is_resharded() {
    let mut cluster = Cluster::start(Plain, 3, 0, &[]);
    endure("Cluster", &cluster.url(), |_| {
        for slot in (0..40).map(|_| fastrand::u16(..16_384)) {
            cluster.move_slot(slot, (cluster.shard_of(slot) + 1) % 3);
        }
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_is_killed_and_restarted() {
    let mut server = Server::postgres(&[]);
    let database = tokio::runtime::Runtime::new().unwrap().block_on(server.postgres_schema());
    endure("PostgreSQL", &database.url, |_| server.restart());
}
