#![allow(unused_variables)]

use idem_runtime::{Error, idempotent, retryable};

#[idempotent(key = "{id}", strategy = "Token")]
async fn capital(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = token)]
async fn unquoted(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", on_interrupt = "panic")]
async fn unknown(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", name = "")]
async fn empty_name(id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", name = 7)]
async fn number_for_name(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(attempts = 0)]
async fn no_attempts(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(attempts = 2.5)]
async fn half_an_attempt(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(attempts = "3")]
async fn quoted_number(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(factor = 0.5)]
async fn shrinking(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(jitter = "false")]
async fn quoted_switch(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(when = "is_transient")]
async fn quoted_function(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(when = true)]
async fn not_a_function(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(crate = 7)]
async fn not_a_path(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(crate = idem)]
async fn no_such_crate(id: u64) -> Result<(), Error> {
    Ok(())
}

fn main() {}
