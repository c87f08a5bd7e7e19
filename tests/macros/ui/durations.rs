#![allow(unused_variables)]

use idem_runtime::{Error, idempotent};

#[idempotent(key = "{id}", ttl = "30 parsecs")]
async fn no_such_unit(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl = "5M")]
async fn minutes_or_months(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl = "30S")]
async fn capitals(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl = 30s)]
async fn unquoted(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", wait = 30us)]
async fn unit_like_a_type(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl = -1)]
async fn negative(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl = 0)]
async fn zero_ttl(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", lease = "0s")]
async fn zero_lease(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl = "200y")]
async fn too_long(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl = "forever")]
async fn forever_without_a_name(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", name = "pay", ttl = forever)]
async fn forever_unquoted(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", wait = "forever")]
async fn waiting_forever(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl = 30 * 60)]
async fn computed_seconds(id: u64) -> Result<(), Error> {
    Ok(())
}

fn main() {}
