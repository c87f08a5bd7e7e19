#![allow(unused_variables)]

use idem_runtime::{Error, quota};

#[quota(name = "plays", limit = 2, per = 0)]
async fn zero_window(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "1 Month")]
async fn months(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "1y")]
async fn years(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "forever")]
async fn forever(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "day")]
async fn a_word(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, utc_offset = "+08:00")]
async fn offset_without_a_window(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "1d", utc_offset = "Asia/Shanghai")]
async fn zone_name(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "1d", utc_offset = "08:00")]
async fn no_sign(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "1d", utc_offset = 8)]
async fn bare_number(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "1d", utc_offset = "+010")]
async fn three_digits(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "1d", utc_offset = "+24:00")]
async fn a_whole_day(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "1d", utc_offset = "+08:60")]
async fn sixty_minutes(user: u64) -> Result<(), Error> {
    Ok(())
}

#[quota(name = "plays", limit = 2, per = "1d", utc_offset = zone)]
async fn offset_of_the_wrong_type(zone: &str) -> Result<(), Error> {
    Ok(())
}

fn main() {}
