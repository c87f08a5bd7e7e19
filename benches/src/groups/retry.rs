//! What a retry policy adds to a call that succeeds.

use std::cell::Cell;
use std::hint::black_box;
use std::time::{Duration, Instant};

use idem_runtime::retryable;
use tokio_retry::Retry;
use tokio_retry::strategy::{ExponentialBackoff, jitter};

use crate::harness::{Figure, Row, Scale, Table, Target, Unit};

const PEER: &str = "tokio-retry";

type Runs = Cell<usize>;
type Outcome = std::io::Result<usize>;

pub fn tables(scale: Scale) -> Vec<Table> {
    let calls = scale.of(50_000_000);
    let row = Row::new("borrowed arguments")
        .trial(added("idem", calls, with_idem))
        .trial(added(PEER, calls, with_tokio_retry))
        .targets([Target::at_most(0.5, &[PEER])]);
    vec![Table::new("Retries: time added to a call that succeeds", [row])]
}

#[allow(clippy::unused_async, reason = "it stands for a body that awaits")]
async fn bare(runs: &Runs, key: &str) -> Outcome {
    runs.set(runs.get() + 1);
    // Or the compiler would see that it never fails, and leave out the retries.
    black_box(Ok(key.len()))
}

#[retryable]
async fn with_idem(runs: &Runs, key: &str) -> Outcome {
    bare(runs, key).await
}

/// With the schedule that `#[retryable]` has by default.
async fn with_tokio_retry(runs: &Runs, key: &str) -> Outcome {
    let delays = ExponentialBackoff::from_millis(2).factor(50).max_delay(Duration::from_secs(10)).map(jitter).take(2);
    Retry::start(delays, || bare(runs, key)).await
}

async fn added(name: &str, calls: usize, retried: impl AsyncFn(&Runs, &str) -> Outcome) -> Vec<Figure> {
    let added = seconds(calls, retried).await - seconds(calls, bare).await;
    vec![Figure::new(name, added, Unit::Seconds).per(calls)]
}

async fn seconds(calls: usize, call: impl AsyncFn(&Runs, &str) -> Outcome) -> f64 {
    let (runs, start) = (Runs::new(0), Instant::now());
    for _ in 0..calls {
        black_box(call(black_box(&runs), black_box("key")).await.unwrap());
    }
    assert_eq!(runs.get(), calls, "runs of the body");
    start.elapsed().as_secs_f64()
}
