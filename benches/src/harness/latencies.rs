//! How long single calls took.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::Figure;

/// A histogram of nanoseconds, whose size does not depend on the number of calls.
pub struct Latencies(Histogram<u64>);

impl Latencies {
    pub fn new() -> Self {
        Self(Histogram::new(3).unwrap())
    }

    /// Times one call, and with it one reading of the clock.
    pub async fn time(&mut self, call: impl Future) {
        let start = Instant::now();
        std::hint::black_box(call.await);
        self.record(start.elapsed());
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.0.add(other.0).unwrap();
        self
    }

    /// The columns `{what} p50`, `{what} p99` and `{what} max`.
    pub fn figures(&self, what: &str) -> Vec<Figure> {
        let figure = |(name, quantile)| {
            Figure::time(format!("{what} {name}"), Duration::from_nanos(self.0.value_at_quantile(quantile)))
        };
        [("p50", 0.5), ("p99", 0.99), ("max", 1.0)].map(figure).into()
    }

    fn record(&mut self, latency: Duration) {
        self.0.record(latency.as_nanos().try_into().unwrap()).unwrap();
    }
}

impl FromIterator<Duration> for Latencies {
    fn from_iter<I: IntoIterator<Item = Duration>>(latencies: I) -> Self {
        let mut all = Self::new();
        latencies.into_iter().for_each(|latency| all.record(latency));
        all
    }
}
