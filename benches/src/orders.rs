//! The operation that is guarded: a small request under a 36-byte key, whose body counts its runs.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// As long as a UUID.
const KEY_LENGTH: usize = 36;

#[derive(Clone, Copy, Serialize)]
pub struct Order {
    pub key: &'static str,
    pub number: usize,
    cents: u64,
    #[serde(skip)]
    runs: &'static AtomicU32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub number: usize,
    cents: u64,
    status: String,
}

impl Order {
    /// The body.
    pub fn fulfil(self) -> Receipt {
        self.runs.fetch_add(1, Relaxed);
        Receipt { number: self.number, cents: self.cents, status: "succeeded".into() }
    }

    /// What a duplicate must repeat, for the peers that compare bytes.
    pub fn fingerprint(self) -> [u8; 16] {
        ((self.number as u128) << 64 | u128::from(self.cents)).to_le_bytes()
    }
}

/// A trial's orders. They are made beforehand and never freed, so they add nothing to a time or to a growth in memory.
#[derive(Clone, Copy)]
pub struct Orders {
    keys: &'static str,
    runs: &'static [AtomicU32],
}

impl Orders {
    /// The keys are the same in every process.
    pub fn new(count: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(count as u64);
        let keys: String = (0..count * KEY_LENGTH).map(|_| random.alphanumeric()).collect();
        // A zero that the compiler can see would leave these pages to be mapped in mid-trial.
        let runs: Vec<_> = (0..count).map(|_| AtomicU32::new(std::hint::black_box(0))).collect();
        Self { keys: keys.leak(), runs: runs.leak() }
    }

    pub fn count(self) -> usize {
        self.runs.len()
    }

    pub fn get(self, number: usize) -> Order {
        Order { key: &self.keys[number * KEY_LENGTH..][..KEY_LENGTH], number, cents: 1999, runs: &self.runs[number] }
    }

    /// Every order, from the number `first` on, round and round.
    pub fn cycle_from(self, first: usize) -> impl Iterator<Item = Order> {
        (first..self.count()).chain((0..self.count()).cycle()).map(move |number| self.get(number))
    }

    pub fn shuffled(self) -> impl Iterator<Item = Order> {
        let mut numbers: Vec<_> = (0..self.count()).collect();
        fastrand::shuffle(&mut numbers);
        numbers.into_iter().map(move |number| self.get(number))
    }

    /// Checks that each order's body ran exactly `times` times in this process.
    #[track_caller]
    pub fn assert_each_ran(self, times: u32) {
        for (number, runs) in self.runs.iter().enumerate() {
            assert_eq!(runs.load(Relaxed), times, "runs of order {number}");
        }
    }
}
