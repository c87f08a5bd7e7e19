#![allow(unused_variables)]

use idem_runtime::{Error, idempotent, key};

#[idempotent(key = "{oder_id}")]
async fn misspelt(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{customer}")]
async fn unknown(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{self.id}")]
async fn no_receiver(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "order:{order_id")]
async fn unclosed(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "order_id}")]
async fn unopened(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "order:{}")]
async fn positional(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{order_id:?}")]
async fn formatted(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{order_id.pow(2)}")]
async fn with_arguments(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "")]
async fn empty(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "orders")]
async fn constant(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "#order_id")]
async fn from_spring(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = order_id)]
async fn unquoted(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = format!("{order_id}"))]
async fn computed(order_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "form", strategy = "token")]
async fn token_without_a_placeholder() -> Result<(), Error> {
    Ok(())
}

struct Job;

impl Job {
    #[idempotent(key = "nightly")]
    async fn constant_on_a_method(&self) -> Result<(), Error> {
        Ok(())
    }
}

fn main() {
    let _ = key!("{id");
}
