//! Tools for testing code that uses idem, and stores of your own.
//!
//! | to | use |
//! |---|---|
//! | fire duplicates at a function, and compare the results | [`assert_idempotent`] |
//! | let leases and `ttl` run out without waiting | [`TestClock`] |
//! | lose, delay, reorder and repeat a store's requests, or crash a process | [`FaultyStore`] |
//! | check a store | [`conformance_tests!`](crate::conformance_tests) |

mod clock;
pub mod conformance;
mod duplicates;
mod faults;

pub use clock::TestClock;
pub use duplicates::assert_idempotent;
pub use faults::{Fault, FaultyStore};
