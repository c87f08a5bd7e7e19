//! A measured number, and how it is written.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Figure {
    /// The heading of its column.
    pub name: String,
    pub value: f64,
    unit: Unit,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Unit {
    Seconds,
    /// Seconds for each call, written as calls in a second.
    Throughput,
    Bytes,
}

#[allow(clippy::cast_precision_loss, reason = "counts stay far below 2^52")]
impl Figure {
    /// Whatever the unit, a smaller `value` is better.
    pub fn new(name: impl Into<String>, value: f64, unit: Unit) -> Self {
        Self { name: name.into(), value, unit }
    }

    pub fn time(name: impl Into<String>, time: Duration) -> Self {
        Self::new(name, time.as_secs_f64(), Unit::Seconds)
    }

    pub fn size(name: impl Into<String>, bytes: usize) -> Self {
        Self::new(name, bytes as f64, Unit::Bytes)
    }

    /// Divides a total among `count` calls or records.
    pub fn per(self, count: usize) -> Self {
        Self { value: self.value / count as f64, ..self }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut value, step, [mut unit, larger @ ..]) = match self.unit {
            Unit::Seconds => (self.value * 1e9, 1000.0, ["ns", "µs", "ms", "s"]),
            Unit::Throughput => (self.value.recip(), 1000.0, ["/s", "k/s", "M/s", "G/s"]),
            Unit::Bytes => (self.value, 1024.0, ["B", "KiB", "MiB", "GiB"]),
        };
        for next in larger {
            if value >= step {
                (value, unit) = (value / step, next);
            }
        }
        let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
        write!(f, "{value:.decimals$} {unit}")
    }
}

/// This process's resident memory, which includes what the allocator wastes or keeps.
pub fn resident_bytes() -> usize {
    memory_stats::memory_stats().expect("this system does not report memory use").physical_mem
}

/// Writes 1000000 as `1,000,000`.
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
