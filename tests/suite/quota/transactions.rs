//! Quotas under a SQL strategy.

use sqlx::{Connection, SqliteConnection};
use support::Database;

use super::*;

#[idempotent(name = "vote", key = "{voter}", strategy = "unique", db = conn, final_err = Fail::if_final)]
#[quota(name = "prizes", limit = 2)]
async fn vote(conn: &mut SqliteConnection, effect: &Effect, voter: u64) -> Ran {
    effect.run().await
}

async fn connect(url: &str) -> SqliteConnection {
    let mut conn = SqliteConnection::connect(url).await.unwrap();
    idem_runtime::sql::migrate(&mut conn).await.unwrap();
    conn
}

on_every_store!(units_follow_the_commit);
async fn units_follow_the_commit(_: &Backend) {
    let (database, effect) = (Database::sqlite().await, Effect::failing([Busy, Declined]));
    let conn = &mut connect(&database.url).await;
    let refused = Err(Refused(QuotaExceeded));
    for (voter, expected, used) in
        [(1, Err(Busy), 0), (2, Err(Declined), 0), (1, Ok(3), 1), (1, Ok(3), 1), (3, Ok(4), 2), (4, refused, 2)]
    {
        assert_eq!((vote(conn, &effect, voter).await, prizes_used().await), (expected, used));
    }
}

on_every_store!(a_dropped_body_is_rolled_back_and_so_refunded);
async fn a_dropped_body_is_rolled_back_and_so_refunded(_: &Backend) {
    let (database, effect) = (Database::sqlite().await, Effect::new());
    drop(effect.midway(vote(&mut connect(&database.url).await, &effect, 1)).await);
    Idem::current().unwrap().shutdown().await;
    assert_eq!(prizes_used().await, 0);
}

on_every_store!(a_success_keeps_its_units_even_if_the_caller_rolls_back);
async fn a_success_keeps_its_units_even_if_the_caller_rolls_back(_: &Backend) {
    let (database, effect) = (Database::sqlite().await, Effect::new());
    let mut conn = connect(&database.url).await;
    let mut transaction = conn.begin().await.unwrap();
    assert_eq!(vote(&mut transaction, &effect, 1).await, Ok(1));
    transaction.rollback().await.unwrap();
    assert_eq!((vote(&mut conn, &effect, 1).await, prizes_used().await), (Ok(2), 2));
}

#[tokio::test]
async fn a_quota_in_the_sqlite_file_that_the_call_locks_is_a_config_error() {
    #[idempotent(name = "vote", key = "{voter}", strategy = "unique", db = conn)]
    #[quota(name = "prizes", limit = 2)]
    async fn locked_out(conn: &mut SqliteConnection, voter: u64) -> Result<(), Error> {
        Ok(())
    }

    let store = Backend::sqlite().await;
    let error = store.runtime().await.scope(locked_out(&mut connect(&store.url).await, 1)).await.unwrap_err();
    assert!(error.kind() == Config && error.to_string().contains("\"pessimistic\""), "{error}");
}
