//! The SQL strategies under `#[retryable]`: each attempt has a transaction of its own.

use idem_runtime::Retry;

use crate::rig::*;

fn attempt() -> u32 {
    Call::current().unwrap().attempt()
}

on_databases!(failed_attempts_leave_nothing_and_the_guard_holds_for_the_next);
async fn failed_attempts_leave_nothing_and_the_guard_holds_for_the_next<C: Db>(shop: &Shop<C>) {
    #[idempotent(
        key = "{form}",
        strategy = "optimistic",
        db = db,
        row = orders(id = C::int(1)),
        version(version = C::int(seen)),
        skip(ids),
    )]
    #[retryable(delay = 0)]
    async fn edit<C: Db>(db: &mut C, form: String, seen: i64, ids: &mut Vec<idem_runtime::CallId>) -> Ran {
        ids.push(Call::current().unwrap().id());
        if attempt() < 3 { failing(db, Busy).await } else { effect(db, form.parse().unwrap()).await }
    }

    let (db, mut ids) = (&mut shop.connect().await, Vec::new());
    edit(db, "1".into(), 1, &mut ids).await.unwrap();
    assert_eq!(edit(db, "2".into(), 1, &mut ids).await, Err(Refused(StaleVersion)));
    assert_eq!(ids, [ids[0]; 3]);

    let mut transaction = db.begin().await.unwrap();
    edit(&mut *transaction, "2".into(), 2, &mut ids).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!((shop.rows().await, shop.order(1).await), ((2, 2), [0, 2, 3]));
}

on_databases!(an_attempt_that_times_out_is_rolled_back);
async fn an_attempt_that_times_out_is_rolled_back<C: Db>(shop: &Shop<C>) {
    #[retryable(attempts = 400, delay = 0, timeout = "300ms")]
    #[idempotent(name = "place", key = "{item}", strategy = "unique", db = db, skip(hangs))]
    async fn hanging(db: &mut impl Db, item: i64, hangs: &mut bool) -> Ran {
        let ran = effect(db, item).await;
        if std::mem::take(hangs) {
            std::future::pending::<()>().await;
        }
        ran
    }

    let db = &mut shop.connect().await;
    // sqlx's MySQL driver does not survive a drop while it prepares a statement.
    place(db, 0).await.unwrap();
    hanging(db, 1, &mut true).await.unwrap();
    assert_eq!(shop.rows().await, (2, 2));

    let mut transaction = db.begin().await.unwrap();
    hanging(&mut *transaction, 2, &mut true).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(shop.rows().await, (3, 3));
}

on_databases!(a_key_that_is_held_is_tried_again);
async fn a_key_that_is_held_is_tried_again<C: Db>(shop: &Shop<C>) {
    #[retryable(attempts = 10_000, delay = "20ms", factor = 1, when = |_| false)]
    #[idempotent(name = "place", key = "{item}", strategy = "unique", db = db, wait = 0)]
    async fn impatient(db: &mut impl Db, item: i64) -> Ran {
        effect(db, item).await
    }

    let (mut first, mut second) = shop.connect_two().await;
    let mut holder = first.begin().await.unwrap();
    let original = place(&mut *holder, 1).await.unwrap();
    assert_eq!(behind(holder, impatient(&mut second, 1)).await, Ok(original));
}

on_databases!(recover_gets_the_connection_outside_any_transaction);
async fn recover_gets_the_connection_outside_any_transaction<C: Db>(shop: &Shop<C>) {
    async fn park(error: Fail, db: &mut impl Db, item: i64) -> Ran {
        assert_eq!((error, db.is_in_transaction()), (Busy, false));
        effect(db, -item).await
    }

    #[retryable(delay = 0, recover = park)]
    #[idempotent(name = "place", key = "{item}", strategy = "unique", db = db)]
    async fn hopeless(db: &mut impl Db, item: i64) -> Ran {
        failing(db, Busy).await
    }

    hopeless(&mut shop.connect().await, 1).await.unwrap();
    assert_eq!((shop.rows().await, shop.number("SELECT item FROM effects").await), ((1, 0), -1));
}

on_databases!(a_plain_call_is_retried_and_timed_out_alike);
async fn a_plain_call_is_retried_and_timed_out_alike<C: Db>(shop: &Shop<C>) {
    let (db, plan) = (&mut shop.connect().await, |item| placing(item).retry(Retry::new().delay(ms(0))));
    let flaky = async |db: &mut C| if attempt() < 3 { failing(db, Busy).await } else { effect(db, 1).await };
    assert!(!plan(1).run(db, flaky).await.unwrap().replayed);
    let hanging = plan(2).timeout(ms(50)).run(db, async |_| std::future::pending::<Ran>().await);
    assert_eq!(hanging.await, Err(Refused(TimedOut)));
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(bodies_that_cannot_be_serialized_are_retried_until_they_can: serializable);
async fn bodies_that_cannot_be_serialized_are_retried_until_they_can<C: Db>(shop: &Shop<C>) {
    #[retryable(attempts = 1000, delay = "2ms", max_delay = "100ms")]
    #[idempotent(name = "number", key = "{request}", strategy = "unique", db = db)]
    async fn next_number(db: &mut impl Db, request: i64) -> Ran {
        let taken = db.number("SELECT count(*) FROM effects").await?;
        effect(db, taken).await
    }

    let results = join_all((0..10).map(async |request| next_number(&mut shop.connect().await, request).await)).await;
    assert!(results.iter().all(Ran::is_ok), "{results:?}");
    assert_eq!((shop.rows().await, shop.number("SELECT count(DISTINCT item) FROM effects").await), ((10, 10), 10));
}

on_databases!(a_body_that_times_out_while_its_connection_is_idle_frees_the_key_at_once);
async fn a_body_that_times_out_while_its_connection_is_idle_frees_the_key_at_once<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    let expire = async |db: &mut C| {
        effect(db, 1).await?;
        tokio::time::pause();
        std::future::pending::<Ran>().await
    };
    let call = placing(1).retry(Retry::new().attempts(1)).timeout(PATIENCE / 2).run(&mut first, expire);
    assert_eq!(call.await, Err(Refused(TimedOut)));
    tokio::time::resume();
    place(&mut second, 1).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}
