//! Very many calls at once, on one key or on a key each. The bodies end together, once every call is under way.

use std::time::{Duration, Instant};

use tokio::sync::{Barrier, SetOnce};

use crate::backend::Backend;
use crate::contenders::idem::charge_then;
use crate::harness::{Figure, Latencies, Row, Scale, Table, grouped, on_tasks, resident_bytes};
use crate::orders::Orders;

/// Lets the duplicates hear from the store and start to wait, which cannot be seen from outside.
const SETTLE: Duration = Duration::from_millis(300);

pub fn tables(scale: Scale) -> Vec<Table> {
    let waiters = scale.of(10_000);
    let rows = |backend: Backend| {
        // PostgreSQL does not answer 100,000 claims within the store's timeout.
        let in_flight = scale.of(if matches!(backend, Backend::Postgres) { 10_000 } else { 100_000 });
        let row = |what, calls, keys| {
            Row::on_threads(2, format!("{backend}, {} {what}", grouped(calls))).trial(backend.host(crowd(calls, keys)))
        };
        [row("waiters on one key", waiters, 1), row("calls in flight", in_flight, in_flight)]
    };
    let title = "Crowds on two threads: from the end of the bodies until each call returns";
    vec![Table::new(
        title,
        [Backend::Memory, Backend::Redis, Backend::Cluster, Backend::Postgres].into_iter().flat_map(rows),
    )]
}

async fn crowd(calls: usize, keys: usize) -> Vec<Figure> {
    let orders = Orders::new(keys);
    let all_running: &Barrier = Box::leak(Box::new(Barrier::new(keys + 1)));
    let released: &SetOnce<Instant> = Box::leak(Box::default());
    let (idle, start) = (resident_bytes(), Instant::now());

    let callers = on_tasks(calls, |number| async move {
        let rest = async {
            all_running.wait().await;
            released.wait().await;
        };
        charge_then(orders.get(number % keys), rest).await.unwrap();
        released.get().expect("a call returned before its body").elapsed()
    });
    let conductor = async {
        all_running.wait().await;
        let started = Figure::time("to start them all", start.elapsed());
        tokio::time::sleep(SETTLE).await;
        let size = Figure::size("per call, with its task", resident_bytes() - idle).per(calls);
        released.set(Instant::now()).unwrap();
        vec![started, size]
    };
    let (latencies, figures) = tokio::join!(callers, conductor);
    orders.assert_each_ran(1);
    [Latencies::from_iter(latencies).figures("return"), figures].concat()
}
