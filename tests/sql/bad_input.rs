//! Mistakes and mishaps. Each gives a typed error and leaves nothing half written.

use crate::rig::*;

on_databases!(a_missing_table_says_to_migrate);
async fn a_missing_table_says_to_migrate<C: Db>(shop: &Shop<C>) {
    shop.run("DROP TABLE idem_records").await;
    let db = &mut shop.connect().await;
    let nested = refusal(&mut *db.begin().await.unwrap(), placing(1)).await;
    for error in [nested, refusal(db, placing(1)).await, sql::purge(db).await.unwrap_err()] {
        assert_error(&error, Store, false, "`idem_runtime::sql::migrate`");
    }
    sql::migrate(db).await.unwrap();
    place(db, 1).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_guard_that_does_not_fit_the_schema_is_a_config_error);
async fn a_guard_that_does_not_fit_the_schema_is_a_config_error<C: Db>(shop: &Shop<C>) {
    let (db, [one, two]) = (&mut shop.connect().await, [1, 2].map(C::int));
    let (order, confirmed) = (|| Row::of("orders").matching("id", &one), || Row::of("orders").matching("status", &two));
    for (guard, words) in [
        (Row::of("odrers").matching("id", &one).locked(), "odrers"),
        (Row::of("nowhere.orders").matching("id", &one).locked(), "nowhere"),
        (Row::of("orders").matching("di", &one).locked(), "di"),
        (order().at_version("verison", &one), "verison"),
        (order().moving("staus", &[&two], &one), "staus"),
        (order().moving("id", &[&one], &two), "does not fit"),
        (confirmed().locked(), "several rows"),
        (confirmed().at_version("version", &one), "several rows"),
        (confirmed().moving("status", &[&two], &one), "several rows"),
    ] {
        assert_error(&refusal(db, guarded(1, guard)).await, Config, false, words);
    }
    assert_eq!((shop.rows().await, shop.order(1).await, shop.order(2).await), ((0, 0), [0, 2, 1], [0, 2, 1]));
}

on_databases!(a_value_that_the_column_does_not_take_is_a_config_error: postgres, mysql);
async fn a_value_that_the_column_does_not_take_is_a_config_error<C: Db>(shop: &Shop<C>) {
    let guard = Row::of("orders").matching("id", &C::int(1)).moving("status", &[&C::int(2)], &C::int(1 << 20));
    assert_error(&refusal(&mut shop.connect().await, guarded(1, guard)).await, Config, false, "does not fit");
    assert_eq!((shop.rows().await, shop.order(1).await), ((0, 0), [0, 2, 1]));
}

on_databases!(a_malformed_plan_is_refused_even_where_its_key_has_a_result);
async fn a_malformed_plan_is_refused_even_where_its_key_has_a_result<C: Db>(shop: &Shop<C>) {
    let (db, one) = (&mut shop.connect().await, C::int(1));
    let order = || Row::of("orders").matching("id", &one);
    make(db, guarded(1, order().locked())).await.unwrap();
    for name in ["", "orders; DROP TABLE orders", "a\"b", "a`b", "a'b", "a.b.c", "orders.", "a?", "{now}"] {
        let guards = [
            Row::of(name).matching("id", &one).locked(),
            Row::of("orders").matching(name, &one).locked(),
            order().at_version(name, &one),
            order().moving(name, &[&one], &one),
        ];
        for guard in guards {
            assert_error(&refusal(db, guarded(1, guard)).await, Config, false, "use letters, digits");
        }
    }
    for (plan, words) in [
        (guarded(1, Row::of("orders").locked()), "no column"),
        (guarded(1, order().moving("status", &[], &one)), "no state"),
        (guarded(1, order().locked()).ttl(Duration::ZERO), "`ttl`"),
        (guarded(1, order().locked()).wait(Duration::MAX), "`wait`"),
    ] {
        assert_error(&refusal(db, plan).await, Config, false, words);
    }
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_corrupt_record_or_a_result_of_another_type_is_never_a_miss);
async fn a_corrupt_record_or_a_result_of_another_type_is_never_a_miss<C: Db>(shop: &Shop<C>) {
    let db = &mut shop.connect().await;
    placing(1).run(db, async |_| Ok::<_, Fail>(String::from("no number"))).await.unwrap();
    assert_error(&refusal(db, placing(1)).await, AlreadyDone, false, "cannot be read");
    shop.run("UPDATE idem_records SET record = id").await;
    assert_error(&refusal(db, placing(1)).await, Store, false, "corrupt");
    assert_error(&refusal(&mut *db.begin().await.unwrap(), placing(1)).await, Store, false, "corrupt");
    assert_eq!(shop.rows().await, (0, 1));
}

on_databases!(of_two_bodies_in_a_deadlock_one_commits_and_the_other_leaves_nothing: postgres, mysql);
async fn of_two_bodies_in_a_deadlock_one_commits_and_the_other_leaves_nothing<C: Db>(shop: &Shop<C>) {
    let both_inside = tokio::sync::Barrier::new(2);
    let cross = async |own, other: i64| {
        let body = async |db: &mut C| {
            let ran = effect(db, own).await;
            both_inside.wait().await;
            db.run(format!("UPDATE orders SET cents = 1 WHERE id = {other}")).await?;
            ran
        };
        touching::<C>(own, own).run(&mut shop.connect().await, body).await.err()
    };
    let failures = join!(cross(1, 2), cross(2, 1));
    assert!(matches!(failures, (None, Some(Database)) | (Some(Database), None)), "{failures:?}");
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_deadlock_between_callers_transactions_tells_one_to_start_again: postgres, mysql);
async fn a_deadlock_between_callers_transactions_tells_one_to_start_again<C: Db>(shop: &Shop<C>) {
    let both_inside = tokio::sync::Barrier::new(2);
    let cross = async |own, other| {
        let mut db = shop.connect().await;
        let mut transaction = db.begin().await.unwrap();
        place(&mut *transaction, own).await.unwrap();
        both_inside.wait().await;
        let second = placing(other).try_run(&mut *transaction, async |db| effect(db, other).await).await;
        if second.is_ok() { transaction.commit().await } else { transaction.rollback().await }.unwrap();
        second
    };
    let (one, other) = join!(cross(1, 2), cross(2, 1));
    assert_error(&refused(one.and(other)), Store, true, "the enclosing transaction must start again");
    assert_eq!(shop.rows().await, (2, 2));
}

on_databases!(a_connection_that_is_cut_during_the_body_is_a_retryable_store_error: postgres, mysql);
async fn a_connection_that_is_cut_during_the_body_is_a_retryable_store_error<C: Db>(shop: &Shop<C>) {
    let (proxy, url) = shop.proxy().await;
    let db = &mut C::connect(&url).await.unwrap();
    let cut = placing(1).try_run(db, async |db| effect(db, 1).await.inspect(|_| proxy.lose_next_reply()));
    assert_error(&refused(cut.await), Store, true, "try again");
    assert_error(&refusal(db, placing(1)).await, Store, true, "try again");
    place(&mut shop.connect().await, 1).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}
