//! First calls and replays in one process.

use crate::backend::Backend;
use crate::contenders::{Attribute, Cached, Contender, IdempotentInMemory, Moka, Work};
use crate::harness::{Row, Scale, Table, Target, grouped};

const PEERS: &[&str] = &[Cached::NAME, Moka::NAME, IdempotentInMemory::NAME];

pub fn tables(scale: Scale) -> Vec<Table> {
    let (many, replays) = (scale.of(1_000_000), Some(scale.of(2_000_000)));
    let replay_rows = |keys| [row(keys, replays, 1, 1.0), row(keys, replays, 2, 1.5)];
    vec![
        Table::new("Memory: time per first call", [row(many, None, 1, 2.0), row(many, None, 2, 4.0)]),
        Table::new("Memory: time per replay", [1000, many].into_iter().flat_map(replay_rows)),
    ]
}

fn row(keys: usize, replays: Option<usize>, threads: usize, target: f64) -> Row {
    let work = Work { backend: Backend::Memory, tasks: threads, keys, replays };
    Row::on_threads(threads, format!("keys: {}, threads: {threads}", grouped(keys)))
        .trial(work.time_per_call::<Attribute>())
        .trial(work.time_per_call::<Cached>())
        .trial(work.time_per_call::<Moka>())
        .trial(work.time_per_call::<IdempotentInMemory>())
        .targets([Target::times_as_fast(target, PEERS)])
}
