//! `wait`, which is a lock timeout that the body must not inherit.

use crate::rig::*;

/// Gives the connection a lock timeout of its own, and returns a query that counts 1 for as long as that is in force.
async fn own_timeout(db: &mut impl Db, kind: Kind) -> &'static str {
    let (set, check) = match kind {
        Kind::Sqlite => ("PRAGMA busy_timeout = 77000", "SELECT timeout = 77000 FROM pragma_busy_timeout"),
        Kind::Postgres => ("SET lock_timeout = '77s'", "SELECT count(*) WHERE current_setting('lock_timeout') = '77s'"),
        Kind::MySql => ("SET innodb_lock_wait_timeout = 77", "SELECT @@innodb_lock_wait_timeout = 77"),
    };
    db.run(set).await.unwrap();
    check
}

on_databases!(a_wait_that_runs_out_on_the_key_or_the_row_is_in_progress);
async fn a_wait_that_runs_out_on_the_key_or_the_row_is_in_progress<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    let is_own = own_timeout(&mut second, shop.kind).await;
    let mut holder = first.begin().await.unwrap();
    touch(&mut *holder, 1, 1).await.unwrap();
    for (item, wait) in [(1, ms(0)), (2, ms(0)), (1, ms(100)), (2, ms(100))] {
        let start = Instant::now();
        let error = refusal(&mut second, touching::<C>(item, 1).wait(wait)).await;
        assert_error(&error, InProgress, true, "another transaction");
        assert!(error.retry_after().is_some() && error.call_id().is_some());
        assert!((wait..ms(60_000)).contains(&start.elapsed()));
        assert_eq!(second.number(is_own).await.unwrap(), 1);
    }
    holder.commit().await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(the_connections_own_timeout_is_back_before_the_body_and_after_the_call);
async fn the_connections_own_timeout_is_back_before_the_body_and_after_the_call<C: Db>(shop: &Shop<C>) {
    let db = &mut shop.connect().await;
    let is_own = own_timeout(db, shop.kind).await;
    let every_way_in = async |db: &mut C, item: i64| {
        let absent = None::<i64>;
        let row = Row::of("orders").matching("id", &C::int(1)).locked();
        let keyless = sql::guarded("touch", key!("{absent}"), row).run_on_missing_key();
        // The last two are a key that was forgotten, and a replay.
        for plan in [touching::<C>(item, 1), keyless, placing(item + 1), placing(item), placing(item)] {
            let inside = plan.wait(ms(3000)).run(db, async |db| Ran::Ok(db.number(is_own).await?)).await;
            assert_eq!((inside.unwrap().value, db.number(is_own).await.unwrap()), (1, 1));
        }
    };
    let idem = shop.idem().await;
    for item in [10, 20] {
        place(db, item).await.unwrap();
        idem.record("place", key!("{item}")).forget().await.unwrap();
    }
    every_way_in(db, 10).await;
    every_way_in(&mut db.begin().await.unwrap(), 20).await;
}

on_databases!(a_call_that_is_dropped_while_it_waits_does_not_leave_its_timeout_for_good);
async fn a_call_that_is_dropped_while_it_waits_does_not_leave_its_timeout_for_good<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    let is_own = own_timeout(&mut second, shop.kind).await;
    place(&mut second, 0).await.unwrap();
    let mut holder = first.begin().await.unwrap();
    place(&mut *holder, 1).await.unwrap();
    blocks(place(&mut second, 1)).await;
    holder.commit().await.unwrap();
    if shop.kind == Kind::MySql {
        // Nothing can be sent from a drop, so there it takes the next call.
        place(&mut second, 2).await.unwrap();
    }
    assert_eq!(second.number(is_own).await.unwrap(), 1);
}

on_databases!(the_longest_wait_is_one_that_the_database_takes);
async fn the_longest_wait_is_one_that_the_database_takes<C: Db>(shop: &Shop<C>) {
    let century = Duration::from_hours(100 * 365 * 24);
    make(&mut shop.connect().await, touching::<C>(1, 1).wait(century)).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_call_from_inside_its_own_body_is_refused_at_once);
async fn a_call_from_inside_its_own_body_is_refused_at_once<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    let outer = placing(1).run(&mut first, async |db| {
        assert_eq!(place(db, 1).await, Err(Refused(InProgress)));
        assert_eq!(place(&mut second, 1).await, Err(Refused(InProgress)));
        effect(db, 1).await
    });
    outer.await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(replays_that_will_not_wait_do_not_stand_in_each_others_way);
async fn replays_that_will_not_wait_do_not_stand_in_each_others_way<C: Db>(shop: &Shop<C>) {
    let original = place(&mut shop.connect().await, 1).await;
    let replays = (0..8).map(async |_| {
        let db = &mut shop.connect().await;
        for _ in 0..50 {
            assert_eq!(make(db, placing(1).wait(Duration::ZERO)).await, original);
        }
    });
    join_all(replays).await;
}
