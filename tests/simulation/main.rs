//! A seeded simulation: several processes drive the real engine through a bad network, in paused time.
//!
//! | variable | meaning | default |
//! |---|---|---|
//! | `IDEM_SEEDS=100000` | how many seeds to run, from zero | 2,000 |
//! | `IDEM_SEED=1234` | runs only that seed, and prints all that happens in it | |

mod ledger;
mod operations;
mod process;
mod store;
mod world;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::panic::catch_unwind;
use std::thread;

use ledger::{Ledger, Note};

/// A default run in which one of these never happens has stopped testing something.
const MILESTONES: &[&str] = &[
    "Abandoned",
    "Crash",
    "Cut",
    "Deferred",
    "Forgotten",
    "Issued",
    "LeaseLost",
    "Refunded",
    "Refused(InProgress)",
    "Refused(Interrupted)",
    "Refused(InvalidToken)",
    "Refused(QuotaExceeded)",
    "Refused(Store)",
    "Released",
    "Replayed",
    "Resolved",
    "Retrying",
    "TookOver",
];

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

fn simulate(seed: u64) -> Ledger {
    // idem draws its jitter from this thread's generator.
    fastrand::seed(seed);
    let tokio = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    tokio.block_on(world::run())
}

/// Runs `seeds`, and counts what happened in them.
fn survey(seeds: impl Iterator<Item = u64>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for seed in seeds {
        let replay = format!("replay it with `IDEM_SEED={seed} cargo test --test simulation`");
        let ledger = catch_unwind(|| simulate(seed)).unwrap_or_else(|_| panic!("a seed panicked; {replay}"));
        assert!(ledger.violations().is_empty(), "{:?}; {replay}", ledger.violations());
        for note in ledger.notes() {
            *counts.entry(Note::topic(note)).or_default() += 1;
        }
    }
    counts
}

#[test]
fn the_invariants_hold() {
    if let Some(seed) = variable("IDEM_SEED") {
        let ledger = simulate(seed);
        println!("{ledger}");
        return assert!(ledger.violations().is_empty(), "{:?}", ledger.violations());
    }
    let (seeds, threads) =
        (variable("IDEM_SEEDS").unwrap_or(2000), thread::available_parallelism().map_or(1, NonZero::get));
    let surveys: Vec<_> =
        (0..threads as u64).map(|first| thread::spawn(move || survey((first..seeds).step_by(threads)))).collect();
    let mut counts = BTreeMap::<_, usize>::new();
    for (topic, count) in surveys.into_iter().flat_map(|survey| survey.join().expect("a seed failed")) {
        *counts.entry(topic).or_default() += count;
    }
    println!("{seeds} seeds: {counts:#?}");
    for milestone in MILESTONES.iter().filter(|_| seeds >= 2000) {
        assert!(counts.contains_key(*milestone), "no seed came to {milestone}");
    }
}

#[test]
fn a_seed_always_runs_the_same_way() {
    for seed in 0..50 {
        assert_eq!(simulate(seed).to_string(), simulate(seed).to_string(), "seed {seed}");
    }
}
