#![allow(unused_variables)]

use idem_runtime::{Error, quota};

struct Opaque;

#[quota(limit = 2)]
async fn no_name(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays")]
async fn no_limit(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "", limit = 2)]
async fn empty_name(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limt = 2)]
async fn misspelt(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, window = "1d")]
async fn another_librarys_word(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, ttl = "1d")]
async fn another_attributes_option(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, limit = 3)]
async fn given_twice(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, key = "everybody")]
async fn constant_key(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, key = "{usr}")]
async fn unknown_argument(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = -1)]
async fn negative_limit(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = "2")]
async fn quoted_limit(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, cost = 0.5)]
async fn fractional_cost(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, cost = price)]
async fn cost_of_the_wrong_type(price: f64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, key = "{user}")]
async fn key_without_serde(user: Opaque) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2)]
async fn foreign_error(user: u64) -> Result<(), String> {
    Ok(())
}

#[quota(name = "plays", limit = 2)]
fn not_async(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2)]
async fn no_result(user: u64) -> u8 {
    0
}

fn main() {}
