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
        if (person + click).is_multiple_of(3) {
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

    let warehouse = Arc::new(Warehouse::default());
    let mut requests = JoinSet::new();
    for person in 1..=50 {
        // Five clicks each, and the network sends every one twice.
        for click in [1, 1, 2, 2, 3, 3, 4, 4, 5, 5] {
            let warehouse = warehouse.clone();
            requests.spawn(async move {
                tokio::time::sleep(Duration::from_millis(u64::from(person) * 4)).await;
                warehouse.claim(person, click).await
            });
        }
    }

    let mut answers = BTreeMap::<String, u32>::new();
    for answer in requests.join_all().await {
        *answers
            .entry(answer.map_or_else(|error| error.to_string(), |()| "won, or told so again".into()))
            .or_default() += 1;
    }
    for (answer, count) in answers {
        println!("{count:>4} requests: {answer}");
    }
    let shipped = warehouse.shipped.lock().unwrap().clone();
    println!("prizes shipped: {}", shipped.values().sum::<u32>());
    println!("most to one person: {}", shipped.values().max().unwrap_or(&0));
    println!("prizes left: {}", idem.quota("giveaway.prizes", 10).left().await?.remaining);
    Ok(())
}
