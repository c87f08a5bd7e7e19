//! How long records last, and how they look to an `Idem` on the same database.

use idem_runtime::Status;

use crate::rig::*;

on_databases!(an_expired_record_is_replaced_whatever_it_held);
async fn an_expired_record_is_replaced_whatever_it_held<C: Db>(shop: &Shop<C>) {
    let db = &mut shop.connect().await;
    make(db, placing(1).compare("other arguments").ttl(ms(1))).await.unwrap();
    sleep(ms(20)).await;
    assert_all_alike(&shop.crowd(async |db, _| place(db, 1).await).await);
    assert_eq!(shop.rows().await, (2, 1));
}

on_databases!(the_ttl_counts_from_completion);
async fn the_ttl_counts_from_completion<C: Db>(shop: &Shop<C>) {
    let now = || i64::try_from(std::time::UNIX_EPOCH.elapsed().unwrap().as_millis()).unwrap();
    let slow = async |_: &mut C| {
        sleep(ms(100)).await;
        Ran::Ok(now())
    };
    let end = placing(1).ttl(ms(60_000)).run(&mut shop.connect().await, slow).await.unwrap().value;
    let counted_from = shop.number("SELECT expires_at FROM idem_records").await - 60_000;
    assert!((end - 1..=now() + 1).contains(&counted_from), "{end} {counted_from}");
}

on_databases!(purge_deletes_all_expired_records_and_no_other);
async fn purge_deletes_all_expired_records_and_no_other<C: Db>(shop: &Shop<C>) {
    let db = &mut shop.connect().await;
    let live = place(db, 1).await;
    make(db, placing(2).ttl(ms(1))).await.unwrap();
    let expired: Vec<_> = (0..2500).map(|id| format!("('{id:016}', '', 1)")).collect();
    db.run(format!("INSERT INTO idem_records VALUES {}", expired.join(", "))).await.unwrap();
    sleep(ms(20)).await;
    assert_eq!((sql::purge(db).await.unwrap(), sql::purge(db).await.unwrap()), (2501, 0));
    assert_eq!((place(db, 1).await, shop.rows().await), (live, (2, 1)));
}

on_databases!(a_runtime_on_the_same_database_reads_and_forgets_records);
async fn a_runtime_on_the_same_database_reads_and_forgets_records<C: Db>(shop: &Shop<C>) {
    let (runtime, db) = (shop.idem().await, &mut shop.connect().await);
    let record = |item: i64| runtime.record("place", key!("{item}"));
    let first = placing(1).run(db, async |db| {
        assert_eq!(Call::current().unwrap().id(), record(1).id().unwrap());
        assert_eq!(record(1).status().await.unwrap(), Status::Unknown);
        effect(db, 1).await
    });
    let first = first.await.unwrap().value;
    assert!(matches!(record(1).status().await.unwrap(), Status::Done(value) if value.decode().ok() == Some(first)));

    placing(2).final_err(Fail::if_final).run(db, async |db| failing(db, Declined).await).await.unwrap_err();
    assert!(
        matches!(record(2).status().await.unwrap(), Status::Failed(value) if value.decode().ok() == Some(Declined))
    );

    record(1).forget().await.unwrap();
    assert_all_alike(&shop.crowd(async |db, _| place(db, 1).await).await);
    assert_eq!(shop.rows().await, (2, 2));
}

on_databases!(the_database_is_the_namespace_whatever_runtime_is_in_scope);
async fn the_database_is_the_namespace_whatever_runtime_is_in_scope<C: Db>(shop: &Shop<C>) {
    let (db, elsewhere) = (&mut shop.connect().await, Idem::builder().namespace("elsewhere").memory());
    assert_eq!(elsewhere.scope(place(db, 1)).await, place(db, 1).await);
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_function_that_changes_from_lock_to_unique_keeps_its_records);
async fn a_function_that_changes_from_lock_to_unique_keeps_its_records<C: Db>(shop: &Shop<C>) {
    let (runtime, mut db, item) = (shop.idem().await, shop.connect().await, 1);
    let under_a_lease = runtime.call("place", key!("{item}")).run(|| async {
        assert_eq!(place(&mut db, item).await, Err(Refused(InProgress)));
        Ran::Ok(7)
    });
    under_a_lease.await.unwrap();
    assert_eq!((place(&mut db, item).await, shop.rows().await), (Ok(7), (0, 1)));
}
