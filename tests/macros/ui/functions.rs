#![allow(unused_variables)]

use idem_runtime::{Error, idempotent, retryable};

#[idempotent(key = "{id}")]
fn not_async(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable]
fn returns_a_future(id: u64) -> impl Future<Output = Result<(), Error>> {
    async { Ok(()) }
}

#[idempotent(key = "{id}")]
async fn returns_nothing(id: u64) {
    println!("{id}");
}

#[retryable]
#[idempotent(key = "{id}")]
async fn returns_a_number(id: u64) -> u64 {
    id
}

#[retryable]
async fn returns_an_option(id: u64) -> Option<u64> {
    Some(id)
}

#[retryable]
struct NotAFunction;

trait Api {
    #[retryable]
    async fn no_body(&self) -> Result<(), Error>;
}

/// Each item is still there for its callers.
fn main() {
    let _ = (not_async(1), returns_a_future(1), returns_nothing(1), NotAFunction);
}
