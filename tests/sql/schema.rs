//! Creating idem's table.

use crate::rig::*;

on_databases!(migrating_again_keeps_the_records_and_waits_for_no_transaction);
async fn migrating_again_keeps_the_records_and_waits_for_no_transaction<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    let original = place(&mut first, 1).await;
    let mut holder = first.begin().await.unwrap();
    place(&mut *holder, 2).await.unwrap();
    sql::migrate(&mut second).await.unwrap();
    assert_eq!(place(&mut second, 1).await, original);
}

on_databases!(the_published_schema_serves_in_place_of_migrate);
async fn the_published_schema_serves_in_place_of_migrate<C: Db>(shop: &Shop<C>) {
    shop.run("DROP TABLE idem_records").await;
    shop.run(<C::Engine as sql::Database>::SCHEMA).await;
    let db = &mut shop.connect().await;
    assert_eq!(place(db, 1).await, place(db, 1).await);
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(migrate_does_not_commit_a_callers_transaction);
async fn migrate_does_not_commit_a_callers_transaction<C: Db>(shop: &Shop<C>) {
    shop.run("DROP TABLE idem_records").await;
    let mut db = shop.connect().await;
    let mut transaction = db.begin().await.unwrap();
    effect(&mut *transaction, 1).await.unwrap();
    assert_error(&sql::migrate(&mut transaction).await.unwrap_err(), Config, false, "inside a transaction");
    drop(transaction);
    sql::migrate(&mut db).await.unwrap();
    assert_eq!(shop.rows().await, (0, 0));
}

on_databases!(migrate_puts_a_file_in_wal_mode: sqlite);
async fn migrate_puts_a_file_in_wal_mode<C: Db>(shop: &Shop<C>) {
    assert_eq!(shop.number("SELECT journal_mode = 'wal' FROM pragma_journal_mode").await, 1);
}
