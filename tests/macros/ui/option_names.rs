#![allow(unused_variables)]

use idem_runtime::{Error, idempotent, retryable};

#[idempotent(kye = "{id}")]
async fn misspelt(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", nmae = "pay", ttl = "forever")]
async fn misspelt_name(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", time = 30)]
async fn from_cached(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", expire = 30)]
async fn from_redis(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(max_attempts = 3)]
async fn from_backon(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(maxAttempts = 3)]
async fn from_spring(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", attempts = 3)]
async fn of_the_other_attribute(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(colour = 3)]
async fn unheard_of(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl = 1, ttl = 2)]
async fn repeated(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent]
async fn no_key(id: u64) -> Result<(), Error> {
    Ok(())
}

fn main() {}
