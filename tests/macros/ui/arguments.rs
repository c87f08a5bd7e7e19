#![allow(unused_variables)]

use idem_runtime::{Error, idempotent, retryable};

#[idempotent(key = "{id}", skip(trace_di))]
async fn skip_misspelt(id: u64, trace_id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", skip(pair.0))]
async fn skip_a_field(id: u64, pair: (u8, u8)) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", compare(cnets))]
async fn compare_misspelt(id: u64, cents: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable(lend(conn))]
async fn lend_unknown() -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", detach)]
async fn detach_a_mutable_borrow(id: u64, log: &mut String) -> Result<(), Error> {
    Ok(())
}

fn main() {}
