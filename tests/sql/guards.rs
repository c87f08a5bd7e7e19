//! What `row`, `version` and `state` make of the rows that they meet.

use crate::rig::*;

on_databases!(a_guard_that_does_not_pass_says_why_and_stores_nothing);
async fn a_guard_that_does_not_pass_says_why_and_stores_nothing<C: Db>(shop: &Shop<C>) {
    shop.run("UPDATE orders SET status = NULL, version = NULL WHERE id = 2").await;
    let (db, [one, two, three, four]) = (&mut shop.connect().await, [1, 2, 3, 4].map(C::int));
    let order = |id| Row::of("orders").matching("id", id);
    for (guard, kind) in [
        (order(&three).locked(), RowNotFound),
        (order(&three).at_version("version", &one), RowNotFound),
        (order(&three).moving("status", &[&two], &three), RowNotFound),
        (order(&one).matching("status", &four).locked(), RowNotFound),
        (order(&one).at_version("version", &two), StaleVersion),
        (order(&two).at_version("version", &one), StaleVersion),
        (order(&one).moving("status", &[&one, &three], &four), WrongState),
        (order(&two).moving("status", &[&two], &three), WrongState),
        (order(&one).moving("status", &[&one], &two), AlreadyDone),
    ] {
        assert_error(&refusal(db, guarded(1, guard)).await, kind, false, "row");
    }
    assert_eq!((shop.rows().await, shop.order(1).await), ((0, 0), [0, 2, 1]));
}

on_databases!(the_body_sees_its_row_moved_from_any_of_the_states);
async fn the_body_sees_its_row_moved_from_any_of_the_states<C: Db>(shop: &Shop<C>) {
    let (db, [one, two, five]) = (&mut shop.connect().await, [1, 2, 5].map(C::int));
    // The second time it moves to where it is.
    for item in [1, 2] {
        let guard = Row::of("orders").matching("id", &one).moving("status", &[&one, &two, &five], &five);
        let status = async |db: &mut C| Ran::Ok(db.number("SELECT status + 0 FROM orders WHERE id = 1").await?);
        assert_eq!(guarded(item, guard).run(db, status).await.unwrap().value, 5);
    }
    assert_eq!((shop.order(1).await, shop.order(2).await), ([0, 5, 1], [0, 2, 1]));
}

on_databases!(a_row_can_have_a_schema_several_columns_and_reserved_words_for_names);
async fn a_row_can_have_a_schema_several_columns_and_reserved_words_for_names<C: Db>(shop: &Shop<C>) {
    let (db, schema) = (&mut shop.connect().await, format!("Sales{}", fastrand::u32(..)));
    let quoted = |sql: String| if shop.kind == Kind::MySql { sql.replace('"', "`") } else { sql };
    let create = if shop.kind == Kind::Sqlite { "ATTACH ':memory:' AS" } else { "CREATE SCHEMA" };
    db.run(quoted(format!(
        r#"{create} "{schema}";
           CREATE TABLE "{schema}"."order" ("group" BIGINT, "Größe" BIGINT, "select" BIGINT);
           INSERT INTO "{schema}"."order" VALUES (1, 1, 1), (1, 2, 1), (2, 2, 1)"#
    )))
    .await
    .unwrap();
    let (table, [one, two]) = (format!("{schema}.order"), [1, 2].map(C::int));
    let row = || Row::of(&table).matching("group", &one).matching("Größe", &two);
    make(db, guarded(1, row().locked())).await.unwrap();
    make(db, guarded(2, row().at_version("select", &one))).await.unwrap();
    let raised = format!(r#"SELECT "group" * 10 + "Größe" FROM "{schema}"."order" WHERE "select" = 2"#);
    assert_eq!(db.number(quoted(raised)).await.unwrap(), 12);
}

on_databases!(a_row_is_locked_whatever_columns_its_table_begins_with: postgres);
async fn a_row_is_locked_whatever_columns_its_table_begins_with<C: Db>(shop: &Shop<C>) {
    shop.run(
        r#"CREATE TABLE players (gone INT, id BIGINT GENERATED ALWAYS AS IDENTITY,
               twice BIGINT GENERATED ALWAYS AS (id * 2) STORED, "ready?" BOOL, "Notes" JSON);
           ALTER TABLE players DROP gone;
           CREATE TABLE tickets (id BIGINT GENERATED ALWAYS AS IDENTITY);
           INSERT INTO players DEFAULT VALUES;
           INSERT INTO tickets DEFAULT VALUES"#,
    )
    .await;
    let (db, first_of) = (&mut shop.connect().await, |table| Row::of(table).matching("id", &C::int(1)).locked());
    assert_error(&refusal(db, guarded(1, first_of("tickets"))).await, Config, false, "no column can be updated");
    make(db, guarded(1, first_of("players"))).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(guards_that_differ_only_in_their_values_types_share_a_connection: postgres);
async fn guards_that_differ_only_in_their_values_types_share_a_connection(shop: &Shop<PgConnection>) {
    let (db, orders) = (&mut shop.connect().await, || Row::of("orders"));
    make(db, guarded(1, orders().matching("id", &1_i64).locked())).await.unwrap();
    make(db, guarded(2, orders().matching("id", &1_i32).locked())).await.unwrap();
    make(db, guarded(3, orders().matching("id", &1_f64).locked())).await.unwrap();
    assert_eq!(shop.rows().await, (3, 3));
}

on_databases!(a_state_can_be_an_enum_of_the_database: postgres);
async fn a_state_can_be_an_enum_of_the_database(shop: &Shop<PgConnection>) {
    #[derive(sqlx::Type)]
    #[sqlx(type_name = "stage", rename_all = "lowercase")]
    enum Stage {
        Packed,
        Sent,
    }

    #[idempotent(key = "{scan}", strategy = "state", db = db, row = parcels(code), state(stage = Stage::Packed => Stage::Sent))]
    async fn send(db: &mut PgConnection, scan: i64, code: &str) -> Ran {
        effect(db, scan).await
    }

    let db = &mut shop.connect().await;
    assert_eq!(send(db, 1, "p").await, Err(Refused(Config)));
    shop.run(
        "CREATE TYPE stage AS ENUM ('packed', 'sent');
         CREATE TABLE parcels (code TEXT PRIMARY KEY, stage stage);
         INSERT INTO parcels VALUES ('p', 'packed')",
    )
    .await;
    send(db, 1, "p").await.unwrap();
    assert_eq!(send(db, 2, "p").await, Err(Refused(AlreadyDone)));
    assert_eq!(send(db, 2, "p' OR '' = '").await, Err(Refused(RowNotFound)));
    assert_eq!(shop.number("SELECT count(*) FROM parcels WHERE stage = 'sent'").await, 1);
}
