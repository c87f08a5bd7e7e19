//! Calls inside a transaction of the caller's.

use crate::rig::*;

on_databases!(calls_commit_and_roll_back_with_the_callers_transaction);
async fn calls_commit_and_roll_back_with_the_callers_transaction<C: Db>(shop: &Shop<C>) {
    let db = &mut shop.connect().await;
    for commits in [false, true] {
        let mut transaction = db.begin().await.unwrap();
        let first = observed(place(&mut *transaction, 1)).await;
        assert_eq!((first.replayed, place(&mut *transaction, 1).await), (false, first.value));
        assert_eq!(shop.rows().await, (0, 0));
        if commits { transaction.commit().await } else { transaction.rollback().await }.unwrap();
    }
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_call_that_fails_in_any_way_leaves_the_callers_own_writes);
async fn a_call_that_fails_in_any_way_leaves_the_callers_own_writes<C: Db>(shop: &Shop<C>) {
    let mut db = shop.connect().await;
    let mut transaction = db.begin().await.unwrap();
    let db = &mut *transaction;
    effect(db, 7).await.unwrap();
    assert_eq!(placing(1).run(db, async |db| failing(db, Busy).await).await, Err(Busy));
    assert_eq!(placing(1).run(db, async |db| Ok(db.run("not SQL").await?)).await, Err(Database));
    drop_midway(db, placing(1)).await;
    effect(db, 7).await.unwrap();
    assert_eq!(
        make(db, guarded(1, Row::of("nowhere").matching("id", &C::int(1)).locked())).await,
        Err(Refused(Config))
    );
    let declined = placing(2).final_err(Fail::if_final).run(db, async |db| failing(db, Declined).await);
    assert_eq!(declined.await, Err(Declined));
    transaction.commit().await.unwrap();
    assert_eq!((shop.rows().await, shop.number("SELECT min(item) FROM effects").await), ((2, 1), 7));
}

on_databases!(a_call_inside_another_shares_its_fate);
async fn a_call_inside_another_shares_its_fate<C: Db>(shop: &Shop<C>) {
    let db = &mut shop.connect().await;
    for (item, ending, rows) in [(1, Err(Busy), (0, 0)), (1, Err(Declined), (0, 1)), (2, Ok(0), (1, 4))] {
        let outer = placing(item).final_err(Fail::if_final).run(db, async |db| {
            place(db, 100).await?;
            let inner = placing(101).final_err(Fail::if_final).run(db, async |db| failing(db, Declined).await);
            assert_eq!(inner.await, Err(Declined));
            ending
        });
        assert_eq!(outer.await.map(|outcome| outcome.value), ending);
        assert_eq!(shop.rows().await, rows);
    }
}

on_databases!(a_result_that_is_newer_than_the_callers_snapshot_is_replayed: postgres, mysql);
async fn a_result_that_is_newer_than_the_callers_snapshot_is_replayed<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    let mut stale = second.begin().await.unwrap();
    stale.number("SELECT count(*) FROM idem_records").await.unwrap();
    let original = place(&mut first, 1).await.unwrap();
    assert_eq!(place(&mut *stale, 1).await, Ok(original));
}

on_databases!(a_snapshot_that_cannot_see_the_result_tells_the_caller_to_start_again: sqlite, repeatable_read, serializable);
async fn a_snapshot_that_cannot_see_the_result_tells_the_caller_to_start_again<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    let mut stale = second.begin().await.unwrap();
    stale.number("SELECT count(*) FROM effects").await.unwrap();
    let original = place(&mut first, 1).await.unwrap();
    assert_error(&refusal(&mut *stale, placing(1)).await, Store, true, "the enclosing transaction must start again");
    stale.rollback().await.unwrap();
    assert_eq!(place(&mut *second.begin().await.unwrap(), 1).await, Ok(original));
}

on_databases!(no_attempt_runs_outside_a_transaction_that_the_database_has_ended);
async fn no_attempt_runs_outside_a_transaction_that_the_database_has_ended<C: Db>(shop: &Shop<C>) {
    #[retryable(delay = 0)]
    #[idempotent(name = "place", key = "{item}", strategy = "unique", db = db)]
    async fn place_despite_a_deadlock(db: &mut impl Db, item: i64) -> Ran {
        if Call::current().unwrap().attempt() == 1 {
            db.run("ROLLBACK").await?;
            return Err(Busy);
        }
        effect(db, item).await
    }

    let mut db = shop.connect().await;
    let mut transaction = db.begin().await.unwrap();
    assert_eq!(place_despite_a_deadlock(&mut *transaction, 1).await, Err(Refused(Store)));
    transaction.rollback().await.unwrap();
    assert_eq!(shop.rows().await, (0, 0));
    place(&mut db, 1).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

// Each savepoint that is left open holds a lock, and the server has room for only so many.
on_databases!(replays_and_failures_leave_no_savepoints_behind: postgres);
async fn replays_and_failures_leave_no_savepoints_behind<C: Db>(shop: &Shop<C>) {
    let mut db = shop.connect().await;
    let mut batch = db.begin().await.unwrap();
    for item in 0..10 {
        placing(item).run(&mut *batch, async |db| failing(db, Busy).await).await.unwrap_err();
        assert_eq!(place(&mut *batch, item).await, place(&mut *batch, item).await);
    }
    let locks = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'transactionid'";
    assert_eq!(batch.number(locks).await.unwrap(), 1);
}

on_databases!(a_result_that_is_not_committed_is_never_replayed: mysql);
async fn a_result_that_is_not_committed_is_never_replayed<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    second.run("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED").await.unwrap();
    let mut transaction = first.begin().await.unwrap();
    let undone = place(&mut *transaction, 1).await.unwrap();
    let mut duplicate = pin!(place(&mut second, 1));
    blocks(&mut duplicate).await;
    transaction.rollback().await.unwrap();
    assert_ne!(duplicate.await.unwrap(), undone);
    assert_eq!(shop.rows().await, (1, 1));
}
