#![allow(unused_variables)]

use idem_runtime::{Error, idempotent, retryable};

#[idempotent(key = "{id}", skip(id), compare())]
async fn skip_and_compare(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(timeout = 5)]
#[idempotent(key = "{id}")]
async fn timeout_cancels(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(lend(id))]
#[idempotent(key = "{id}", detach)]
async fn lend_to_a_detached_call(id: u64) -> Result<(), Error> {
    Ok(())
}

#[tracing::instrument]
#[retryable(lend(id))]
async fn lend_under_instrument(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(on_refusal = |e| Err(e))]
async fn nothing_to_refuse(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(on_refusal = |e| Err(e))]
#[idempotent(key = "{id}", on_refusal = |_| Ok(()))]
async fn two_answers(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable]
#[retryable(attempts = 5)]
async fn twice(id: u64) -> Result<(), Error> {
    Ok(())
}

use idem_runtime::retryable as retry;

#[idempotent(key = "{id}")]
#[retry]
async fn renamed(id: u64) -> Result<(), Error> {
    Ok(())
}

fn main() {}
