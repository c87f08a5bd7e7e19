#![allow(unused_variables)]

use idem_runtime::{Error, idempotent};

#[idempotent("{id}")]
async fn no_name(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key: "{id}")]
async fn colon(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}" ttl = 1)]
async fn no_comma(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl =)]
async fn nothing_after_equals(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", ttl)]
async fn no_value(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", skip = id)]
async fn not_a_list(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", detach = "yes")]
async fn not_a_switch(id: u64) -> Result<(), Error> {
    Ok(())
}

fn main() {}
