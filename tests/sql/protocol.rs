//! The rules that keep a record and its effect together, whatever the database or the network does.

use crate::rig::*;

/// A statement that fails and takes the whole transaction with it, and on MySQL what a deadlock does.
fn fatal(kind: Kind) -> &'static str {
    match kind {
        Kind::Sqlite => "INSERT OR ROLLBACK INTO orders (id) VALUES (1)",
        Kind::Postgres => "INSERT INTO orders (id) VALUES (1)",
        Kind::MySql => "ROLLBACK",
    }
}

on_databases!(a_body_that_swallows_the_loss_of_its_transaction_is_not_told_of_success);
async fn a_body_that_swallows_the_loss_of_its_transaction_is_not_told_of_success<C: Db>(shop: &Shop<C>) {
    let (db, absent) = (&mut shop.connect().await, None::<i64>);
    for plan in [placing(1), sql::unique("place", key!("{absent}")).run_on_missing_key()] {
        let call = plan.try_run(db, async |db| {
            let ran = effect(db, 1).await;
            _ = db.run(fatal(shop.kind)).await;
            ran
        });
        assert_error(&refused(call.await), Store, true, "transaction");
        assert_eq!(shop.rows().await, (0, 0));
    }
    place(db, 1).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_body_that_rolls_back_by_itself_leaves_the_key_free);
async fn a_body_that_rolls_back_by_itself_leaves_the_key_free<C: Db>(shop: &Shop<C>) {
    let db = &mut shop.connect().await;
    let call = placing(1).try_run(db, async |db| Ok(db.run("INSERT INTO effects VALUES (1); ROLLBACK").await?));
    assert_error(&refused(call.await), Store, true, "rolled the transaction back");
    place(db, 1).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_commit_that_fails_is_a_store_error: sqlite, postgres);
async fn a_commit_that_fails_is_a_store_error<C: Db>(shop: &Shop<C>) {
    shop.run("CREATE TABLE lines (id BIGINT REFERENCES orders DEFERRABLE INITIALLY DEFERRED)").await;
    let db = &mut shop.connect().await;
    let call = placing(1).try_run(db, async |db| {
        db.run("INSERT INTO lines VALUES (404)").await?;
        effect(db, 1).await
    });
    assert_error(&refused(call.await), Store, false, "cannot commit");
    assert!(!db.is_in_transaction());
    place(db, 1).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_connection_lost_at_any_step_up_to_the_commits_reply_leaves_all_or_nothing: postgres, mysql);
async fn a_connection_lost_at_any_step_up_to_the_commits_reply_leaves_all_or_nothing<C: Db>(shop: &Shop<C>) {
    let (proxy, url) = shop.proxy().await;
    let (_, trips) = warm::<C>(&proxy, &url, -2).await;
    for (lost, item) in (0..trips).zip((0..).step_by(3)) {
        let (mut db, _) = warm::<C>(&proxy, &url, item + 1).await;
        let result = losing_reply(&proxy, lost, place(&mut db, item)).await;
        assert!(matches!(result, Err(Refused(Store) | Database)), "reply {lost}: {result:?}");

        let again = observed(place(&mut shop.connect().await, item)).await;
        assert_eq!((again.value.is_ok(), again.replayed), (true, lost + 1 == trips), "reply {lost}");
        assert_eq!(shop.number(format!("SELECT count(*) FROM effects WHERE item = {item}")).await, 1);
    }
}

// A read sees nothing of a transaction that is in flight, and after a conflict an old snapshot sees nothing either.
at_every_isolation!(a_duplicate_of_a_transaction_in_flight_waits_and_replays);
async fn a_duplicate_of_a_transaction_in_flight_waits_and_replays<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    let mut holder = first.begin().await.unwrap();
    let original = place(&mut *holder, 1).await.unwrap();
    assert_eq!(behind(holder, place(&mut second, 1)).await, Ok(original));
    assert_eq!(shop.rows().await, (1, 1));
}

/// Makes `waiter` wait for a call that places item 1, and whose body then ends in `fail`.
async fn behind_a_failure<C: Db, F: Future>(shop: &Shop<C>, fail: Fail, waiter: F) -> F::Output {
    let (db, step, mut waiter) = (&mut shop.connect().await, tokio::sync::Barrier::new(2), pin!(waiter));
    let first = placing(1).final_err(Fail::if_final).run(db, async |db| {
        step.wait().await;
        step.wait().await;
        failing(db, fail).await
    });
    let second = async {
        step.wait().await;
        blocks(&mut waiter).await;
        step.wait().await;
        waiter.await
    };
    let (first, second) = join!(first, second);
    assert_eq!(first, Err(fail));
    second
}

at_every_isolation!(when_the_first_call_fails_one_of_its_waiters_runs);
async fn when_the_first_call_fails_one_of_its_waiters_runs<C: Db>(shop: &Shop<C>) {
    let waiters = join_all((0..5).map(async |_| place(&mut shop.connect().await, 1).await));
    assert_all_alike(&behind_a_failure(shop, Busy, waiters).await);
    assert_eq!(shop.rows().await, (1, 1));
}

at_every_isolation!(no_waiter_gets_the_key_between_a_final_error_and_its_record);
async fn no_waiter_gets_the_key_between_a_final_error_and_its_record<C: Db>(shop: &Shop<C>) {
    let db = &mut shop.connect().await;
    let waiter = placing(1).final_err(Fail::if_final).run(db, async |db| effect(db, 1).await);
    assert_eq!(behind_a_failure(shop, Declined, waiter).await, Err(Declined));
    assert_eq!(shop.rows().await, (0, 1));
}

at_every_isolation!(a_body_that_waited_for_its_row_sees_what_the_holder_wrote);
async fn a_body_that_waited_for_its_row_sees_what_the_holder_wrote<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    let mut holder = first.begin().await.unwrap();
    touch(&mut *holder, 1, 1).await.unwrap();
    let count = async |db: &mut C| Ran::Ok(db.number("SELECT count(*) FROM effects").await?);
    assert_eq!(behind(holder, touching::<C>(2, 1).run(&mut second, count)).await.unwrap().value, 1);
}

on_databases!(calls_with_different_keys_do_not_fail_each_other: postgres, repeatable_read, serializable, mysql);
async fn calls_with_different_keys_do_not_fail_each_other<C: Db>(shop: &Shop<C>) {
    let all_inside = tokio::sync::Barrier::new(10);
    let results = join_all((0..10).map(async |item| {
        let body = async |db: &mut C| {
            all_inside.wait().await;
            effect(db, item).await
        };
        placing(item).run(&mut shop.connect().await, body).await
    }));
    let results = results.await;
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(shop.rows().await, (10, 10));
}

on_databases!(a_replay_takes_one_round_trip: postgres, mysql);
async fn a_replay_takes_one_round_trip<C: Db>(shop: &Shop<C>) {
    let (proxy, url) = shop.proxy().await;
    let (mut db, first_call) = warm::<C>(&proxy, &url, 1).await;
    // One of them is the body's.
    assert_eq!(first_call, if shop.kind == Kind::Postgres { 6 } else { 9 });
    assert_eq!(round_trips(&proxy, place(&mut db, 1)).await, 1);
    // A new connection prepares the statement first.
    let mut new = C::connect(&url).await.unwrap();
    assert_eq!(round_trips(&proxy, place(&mut new, 1)).await, 2);
}
