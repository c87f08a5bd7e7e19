//! A crowd rushes ten prizes, two for each person, with duplicates and failures mixed in.
//!
//! Run it with `cargo run --example giveaway`. Set `IDEM_URL` to count in another store.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use idem_runtime::{Idem, idempotent, quota};
use tokio::task::JoinSet;

#[derive(Debug, thiserror::Error)]
enum ClaimError {
    #[error("refused by the quota {}", .0.quota().unwrap_or("?"))]
    Idem(#[from] idem_runtime::Error),
    #[error("the warehouse failed, and the prize went back")]
    Warehouse,
}

#[derive(Default)]
struct Warehouse {
    shipped: Mutex<BTreeMap<u32, u32>>,
}

impl Warehouse {
    #[idempotent(key = "{person}:{click}", ttl = "1m")]
    #[quota(name = "giveaway.per-person", key = "{person}", limit = 2)]
    #[quota(name = "giveaway.prizes", limit = 10)]
    async fn claim(&self, person: u32, click: u32) -> Result<(), ClaimError> {
        tokio::time::sleep(Duration::from_millis(fastrand::u64(1..5))).await;
        if fastrand::u8(..3) == 0 {
            return Err(ClaimError::Warehouse);
        }
        *self.shipped.lock().unwrap().entry(person).or_default() += 1;
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), idem_runtime::Error> {
    let url = std::env::var("IDEM_URL").unwrap_or_else(|_| "memory://".into());
    // A namespace of its own makes each run a new giveaway.
    let idem = Idem::builder().namespace(format!("giveaway-{}", fastrand::u64(..))).connect(url).await?;
    idem.install()?;

    let (warehouse, prizes) = (Arc::new(Warehouse::default()), idem.quota("giveaway.prizes", 10));
    let mut answers = BTreeMap::<String, u32>::new();
    // A prize whose shipping fails can come back after everybody else was turned away. Then they all try again.
    while prizes.left().await?.remaining > 0 {
        for answer in rush(&warehouse).join_all().await {
            let answer = answer.map_or_else(|error| error.to_string(), |()| "won, or told so again".into());
            *answers.entry(answer).or_default() += 1;
        }
    }
    for (answer, count) in answers {
        println!("{count:>4} requests: {answer}");
    }

    let shipped = warehouse.shipped.lock().unwrap().clone();
    let (total, most) = (shipped.values().sum::<u32>(), shipped.into_values().max().unwrap_or(0));
    println!("prizes shipped: {total}, and at most {most} to one person");
    assert!(total == 10 && most <= 2);
    Ok(())
}

/// Fifty people click five times each, and the network sends every click twice.
fn rush(warehouse: &Arc<Warehouse>) -> JoinSet<Result<(), ClaimError>> {
    let mut requests = JoinSet::new();
    for person in 1..=50 {
        for click in [1, 1, 2, 2, 3, 3, 4, 4, 5, 5] {
            let warehouse = warehouse.clone();
            requests.spawn(async move { warehouse.claim(person, click).await });
        }
    }
    requests
}
