//! What each way for a body to end leaves in the database.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures_util::FutureExt;
use idem_runtime::{Decision, Event};

use crate::rig::*;

on_databases!(an_error_rolls_back_effect_guard_and_record);
async fn an_error_rolls_back_effect_guard_and_record<C: Db>(shop: &Shop<C>) {
    let db = &mut shop.connect().await;
    let plan = || guarded(1, Row::of("orders").matching("id", &C::int(1)).at_version("version", &C::int(1)));
    assert_eq!(plan().run(db, async |db| failing(db, Busy).await).await, Err(Busy));
    assert_eq!((shop.rows().await, shop.order(1).await), ((0, 0), [0, 2, 1]));
    make(&mut shop.connect().await, plan()).await.unwrap();
    assert_eq!((shop.rows().await, shop.order(1).await), ((1, 1), [0, 2, 2]));
}

on_databases!(a_final_error_is_stored_without_effect_or_guard);
async fn a_final_error_is_stored_without_effect_or_guard<C: Db>(shop: &Shop<C>) {
    #[idempotent(
        key = "{item}",
        strategy = "state",
        db = db,
        row = orders(id = C::int(1)),
        state(status = C::int(2) => C::int(3)),
        skip(fail),
        final_err = Fail::if_final,
    )]
    async fn pay<C: Db>(db: &mut C, item: i64, fail: Option<Fail>) -> Ran {
        let ran = effect(db, item).await;
        if fail.is_some() {
            // On PostgreSQL this fails the transaction, and the error must be stored all the same.
            db.run("INSERT INTO orders (id) VALUES (1)").await.unwrap_err();
        }
        fail.map_or(ran, Err)
    }

    let db = &mut shop.connect().await;
    assert_eq!(pay(db, 1, Some(Busy)).await, Err(Busy));
    assert_eq!(pay(db, 1, Some(Declined)).await, Err(Declined));
    let again = observed(pay(db, 1, None)).await;
    assert_eq!((again.value, again.replayed), (Err(Declined), true));
    assert_eq!((shop.rows().await, shop.order(1).await), ((0, 1), [0, 2, 1]));
    pay(db, 2, None).await.unwrap();
    assert_eq!((shop.rows().await, shop.order(1).await), ((1, 2), [0, 3, 1]));
}

on_databases!(after_a_panic_or_a_drop_the_next_call_runs);
async fn after_a_panic_or_a_drop_the_next_call_runs<C: Db>(shop: &Shop<C>) {
    let db = &mut shop.connect().await;
    let panics = placing(1).run(db, async |db| failing(db, Busy).await.inspect_err(|_| panic!("a bug")));
    assert!(AssertUnwindSafe(panics).catch_unwind().await.is_err());
    drop_midway(db, placing(1)).await;
    assert_eq!(shop.rows().await, (0, 0));
    place(db, 1).await.unwrap();
    assert!(!db.is_in_transaction());
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_pooled_connection_frees_the_key_of_a_dropped_call_as_it_goes_back);
async fn a_pooled_connection_frees_the_key_of_a_dropped_call_as_it_goes_back<C: Db>(shop: &Shop<C>) {
    let pool = shop.pool(1).await;
    drop_midway(&mut *pool.acquire().await.unwrap(), placing(1)).await;
    place(&mut shop.connect().await, 1).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

/// Drops `call` when it has had to wait `times` times, and tells whether it had ended before.
async fn drop_after(mut times: i64, call: impl Future<Output = Ran>) -> bool {
    let mut call = pin!(call);
    let cut_short = std::future::poll_fn(|context| match call.as_mut().poll(context) {
        Poll::Pending if times == 0 => Poll::Ready(None),
        poll => {
            times -= 1;
            poll.map(Some)
        }
    });
    cut_short.await.transpose().unwrap().is_some()
}

/// Drops a call at each of its `await`s in turn and repeats it, with an unprotected effect before each.
async fn drop_at_every_step(db: &mut impl Db) -> i64 {
    for item in 0.. {
        effect(db, -1).await.unwrap();
        let has_ended = drop_after(item, touch(db, item, 1)).await;
        touch(db, item, 1).await.unwrap();
        if has_ended {
            return item + 1;
        }
    }
    unreachable!()
}

on_databases!(a_call_that_is_dropped_at_any_step_and_repeated_has_one_effect);
async fn a_call_that_is_dropped_at_any_step_and_repeated_has_one_effect<C: Db>(shop: &Shop<C>) {
    // Through a proxy on this thread no reply can be there at once, so no step is skipped.
    let (_proxy, url) = shop.proxy().await;
    let db = &mut C::connect(if shop.kind == Kind::Sqlite { &shop.url } else { &url }).await.unwrap();
    for is_nested in [false, true] {
        // sqlx's MySQL driver does not survive a drop while it prepares a statement.
        touch(db, -1, 1).await.unwrap();
        db.run("DELETE FROM effects; DELETE FROM idem_records").await.unwrap();
        let calls = if is_nested {
            let mut transaction = db.begin().await.unwrap();
            let calls = drop_at_every_step(&mut *transaction).await;
            transaction.commit().await.unwrap();
            calls
        } else {
            drop_at_every_step(db).await
        };
        db.ping().await.unwrap();
        assert!(!db.is_in_transaction());
        assert_eq!(shop.rows().await, (2 * calls, calls));
    }
}

on_databases!(a_result_that_is_too_large_commits_and_is_already_done);
async fn a_result_that_is_too_large_commits_and_is_already_done<C: Db>(shop: &Shop<C>) {
    #[idempotent(name = "export", key = "{length}", strategy = "unique", db = db)]
    async fn export(db: &mut impl Db, length: usize) -> Result<String, Fail> {
        effect(db, 0).await.map(|_| "x".repeat(length))
    }

    let db = &mut shop.connect().await;
    for (length, again) in [(1_000_000, Ok(1_000_000)), (2_000_000, Err(Refused(AlreadyDone)))] {
        assert_eq!(export(db, length).await.unwrap().len(), length);
        assert_eq!(export(db, length).await.map(|text| text.len()), again);
    }
    assert_eq!(shop.rows().await, (2, 2));
}

on_databases!(a_missing_key_is_refused_or_runs_in_a_transaction_under_its_guard);
async fn a_missing_key_is_refused_or_runs_in_a_transaction_under_its_guard<C: Db>(shop: &Shop<C>) {
    #[idempotent(
        key = "{header}",
        strategy = "optimistic",
        db = db,
        row = orders(id = C::int(1)),
        version(version = C::int(seen)),
        on_missing_key = "run",
        final_err = Fail::if_final,
    )]
    async fn edit<C: Db>(db: &mut C, header: Option<&str>, seen: i64, fail: Option<Fail>) -> Ran {
        let ran = effect(db, seen).await;
        fail.map_or(ran, Err)
    }

    let (db, absent) = (&mut shop.connect().await, None::<i64>);
    assert_eq!(make(db, sql::unique("place", key!("{absent}"))).await, Err(Refused(MissingKey)));
    assert_eq!(edit(db, Some(""), 1, None).await, Err(Refused(MissingKey)));
    assert_eq!(edit(db, None, 1, Some(Busy)).await, Err(Busy));
    assert_eq!(edit(db, None, 1, Some(Declined)).await, Err(Declined));
    edit(db, None, 1, None).await.unwrap();
    assert_eq!(edit(db, None, 1, None).await, Err(Refused(StaleVersion)));
    edit(db, None, 2, None).await.unwrap();
    assert_eq!((shop.rows().await, shop.order(1).await), ((2, 0), [0, 2, 3]));
}

on_databases!(a_runtime_in_scope_observes_each_decision: sqlite);
async fn a_runtime_in_scope_observes_each_decision<C: Db>(shop: &Shop<C>) {
    use Decision::{Claimed, Completed, Released, Replayed, Unprotected};

    let (decisions, db, absent) = (Arc::new(Mutex::new(Vec::new())), &mut shop.connect().await, None::<i64>);
    let seen = decisions.clone();
    let idem = Idem::builder().observer(move |event: &Event| seen.lock().unwrap().push(event.decision)).memory();
    idem.scope(async {
        placing(1).run(db, async |db| failing(db, Busy).await).await.unwrap_err();
        place(db, 1).await.unwrap();
        place(db, 1).await.unwrap();
        touch(db, 1, 404).await.unwrap_err();
        make(db, sql::unique("place", key!("{absent}")).run_on_missing_key()).await.unwrap();
    })
    .await;
    let refused = Decision::Refused(RowNotFound);
    assert_eq!(*decisions.lock().unwrap(), [Claimed, Released, Claimed, Completed, Replayed, refused, Unprotected]);
}
