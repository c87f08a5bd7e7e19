//! First calls and replays on Redis. The tasks share one thread, which leaves a core to the server.

use crate::backend::Backend;
use crate::contenders::{Attribute, Contender, IdempotentOnRedis, SafeByHand, UnsafeByHand, Work};
use crate::harness::{Row, Scale, Table, Target};

pub fn tables(scale: Scale) -> Vec<Table> {
    let first_calls = |tasks, calls| row(tasks, scale.of(calls), None);
    let replays = |tasks, calls| row(tasks, scale.of(10_000), Some(scale.of(calls)));
    let the_crate = |times| Target::times_as_fast(times, &[IdempotentOnRedis::NAME]);
    let safe_code = |times| Target::times_as_fast(times, &[SafeByHand::NAME]);
    let unsafe_code = |times| Target::times_as_fast(times, &[UnsafeByHand::NAME]);
    vec![
        Table::new(
            "Redis: first calls",
            [
                first_calls(1, 10_000).targets([the_crate(1.1)]),
                first_calls(64, 150_000).targets([the_crate(2.2)]),
                first_calls(512, 150_000).targets([the_crate(4.0), safe_code(1.4), unsafe_code(1.1)]),
            ],
        ),
        Table::new(
            "Redis: replays",
            [replays(1, 20_000), replays(64, 300_000), replays(512, 300_000).targets([safe_code(1.4)])],
        ),
    ]
}

fn row(tasks: usize, keys: usize, replays: Option<usize>) -> Row {
    let work = Work { backend: Backend::Redis, tasks, keys, replays };
    Row::new(format!("tasks: {tasks}"))
        .trial(work.throughput::<Attribute>())
        .trial(work.throughput::<IdempotentOnRedis>())
        .trial(work.throughput::<SafeByHand>())
        .trial(work.throughput::<UnsafeByHand>())
}
