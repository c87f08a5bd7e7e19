//! A checkout that charges once, whatever the customer and the network do.
//!
//! Run it with `cargo run --example checkout`. Set `IDEM_URL=redis://127.0.0.1` to keep the records in Redis.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use idem_runtime::{Call, CallId, Idem, idempotent, retryable};
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
enum PayError {
    #[error("{:?}", .0.kind())]
    Idem(#[from] idem_runtime::Error),
    #[error("the gateway's reply was lost")]
    LostReply,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Receipt {
    number: usize,
}

struct Shop {
    gateway: Gateway,
}

impl Shop {
    /// The order form carries a one-time token.
    #[idempotent(key = "{token}", ttl = 30, strategy = "token")]
    async fn submit(&self, token: &str, cents: u64) -> Result<Receipt, PayError> {
        self.gateway.charge(cents).await
    }

    /// Another form, for which the first one's token is no good.
    #[idempotent(key = "{token}", ttl = 30, strategy = "token")]
    async fn top_up(&self, token: &str, cents: u64) -> Result<Receipt, PayError> {
        self.gateway.charge(cents).await
    }

    /// An API client sends an order number of its own.
    #[retryable(attempts = 5, delay = "10ms", when = |e| matches!(e, PayError::LostReply))]
    #[idempotent(name = "shop.pay", key = "{order_no}", ttl = "1m")]
    async fn pay(&self, order_no: u64, cents: u64) -> Result<Receipt, PayError> {
        self.gateway.charge(cents).await
    }

    fn show(&self, what: &str, result: Result<Receipt, PayError>) {
        let result = result.map_or_else(|error| format!("refused: {error}"), |it| format!("receipt #{}", it.number));
        println!("{what:<38} {result:<26} real charges: {}", self.gateway.charges.lock().unwrap().len());
    }
}

/// A third party that, like real ones, charges once for each idempotency key that it is sent.
#[derive(Default)]
struct Gateway {
    charges: Mutex<HashMap<CallId, Receipt>>,
    replies_to_lose: AtomicU32,
}

impl Gateway {
    async fn charge(&self, _cents: u64) -> Result<Receipt, PayError> {
        let call = Call::current().expect("it is only called from an annotated function");
        tokio::time::sleep(Duration::from_millis(20)).await;
        let mut charges = self.charges.lock().unwrap();
        let number = charges.len() + 1;
        let receipt = *charges.entry(call.id()).or_insert(Receipt { number });
        if call.attempt() <= self.replies_to_lose.load(Relaxed) {
            println!("  attempt {} of call {}: the reply was lost", call.attempt(), call.id());
            return Err(PayError::LostReply);
        }
        Ok(receipt)
    }
}

#[tokio::main]
async fn main() -> Result<(), idem_runtime::Error> {
    let idem = Idem::connect(std::env::var("IDEM_URL").as_deref().unwrap_or("memory://")).await?;
    idem.install()?;
    let shop = Shop { gateway: Gateway::default() };

    let token = idem.issue_token(()).await?.to_string();
    let (first, second) = tokio::join!(shop.submit(&token, 1999), shop.submit(&token, 1999));
    shop.show("a double click: first", first);
    shop.show("a double click: second", second);
    shop.show("the spent token on another form", shop.top_up(&token, 500).await);

    let order_no = fastrand::u64(..);
    shop.gateway.replies_to_lose.store(2, Relaxed);
    shop.show("a flaky gateway, retried", shop.pay(order_no, 4200).await);
    shop.show("the same order with another amount", shop.pay(order_no, 42).await);
    Ok(())
}
