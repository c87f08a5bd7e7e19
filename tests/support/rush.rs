//! The worker's subcommand `rush URL CLAIMS LIMIT`: many claims at once on one quota.

use std::time::Duration;

use idem_runtime::{Error, ErrorKind, Idem, idempotent, quota};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// Says `ready`, and makes the claims when the gate opens. Says `effect N` for each body that succeeds, and then how
/// each claim ended.
pub async fn run(url: &str, claims: u32, limit: u32, mut gate: watch::Receiver<bool>) -> Result<(), Error> {
    let idem = Idem::builder().store_timeout(Duration::from_mins(2)).connect(url).await?;
    idem.install()?;
    println!("ready");
    _ = gate.wait_for(|open| *open).await;
    let calls: JoinSet<_> = (0..claims).map(|number| claim(number, limit)).collect();
    for result in calls.join_all().await {
        println!("{:?}", result.map_err(|error| error.kind()));
    }
    idem.shutdown().await;
    Ok(())
}

/// A tenth of the bodies fail.
#[idempotent(key = "{number}", wait = "2m", lease = "10m")]
#[quota(name = "prizes", limit = limit)]
async fn claim(number: u32, limit: u32) -> Result<(), Error> {
    if number.is_multiple_of(10) {
        return Err(ErrorKind::RowNotFound.into());
    }
    println!("effect {number}");
    Ok(())
}
