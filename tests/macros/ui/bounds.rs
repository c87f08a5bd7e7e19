#![allow(unused_variables)]

use idem_runtime::{Error, idempotent, retryable};

struct Opaque;

#[derive(serde::Serialize)]
struct Order {
    id: u64,
}

#[idempotent(key = "{order.di}")]
async fn no_such_field(order: Order) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}")]
async fn key_without_serde(id: Opaque) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}")]
async fn argument_without_serde(id: u64, db: &Opaque) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}")]
async fn result_without_serde(id: u64) -> Result<Opaque, Error> {
    Ok(Opaque)
}

#[retryable]
#[idempotent(key = "{id}")]
async fn result_without_deserialize(id: u64) -> Result<Vec<Order>, Error> {
    Ok(Vec::new())
}

#[idempotent(key = "{id}")]
async fn foreign_error(id: u64) -> Result<(), String> {
    Ok(())
}

#[retryable(timeout = 5)]
async fn foreign_error_with_timeout(id: u64) -> std::io::Result<()> {
    Ok(())
}

#[idempotent(key = "{id}", final_err = |_| Some(Opaque))]
async fn final_error_without_serde(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable]
async fn argument_without_clone(db: Opaque) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", skip(db), detach)]
async fn borrow_without_clone(id: u64, db: &Opaque) -> Result<(), Error> {
    Ok(())
}

fn is_empty(text: &str) -> bool {
    text.is_empty()
}

#[retryable(when = is_empty)]
async fn rule_for_another_error(id: u64) -> Result<(), Error> {
    Ok(())
}

async fn fallback(error: Error) -> Result<(), Error> {
    Err(error)
}

#[retryable(recover = fallback)]
async fn recover_without_the_arguments(id: u64) -> Result<(), Error> {
    Ok(())
}

#[retryable]
#[idempotent(key = "{id}")]
async fn mistake_in_the_body(id: u64) -> Result<(), Error> {
    let paid: bool = id;
    Ok(())
}

#[idempotent(key = "{id}")]
async fn borrowed_result(id: u64) -> Result<&'static str, Error> {
    Ok("")
}

#[retryable(attempts = tries)]
async fn attempts_of_another_type(tries: usize) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", runtime = db)]
async fn not_a_runtime(id: u64, db: &Opaque) -> Result<(), Error> {
    Ok(())
}

fn main() {}
