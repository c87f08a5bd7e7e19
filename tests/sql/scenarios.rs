//! The situations that the SQL strategies exist for, each with fifty callers at once.

use crate::rig::*;

fn count(results: &[Ran], fail: Fail) -> usize {
    results.iter().filter(|result| **result == Err(fail)).count()
}

at_every_isolation!(scenario_3_a_script_that_votes_again_and_again_has_one_vote_for_ever);
async fn scenario_3_a_script_that_votes_again_and_again_has_one_vote_for_ever<C: Db>(shop: &Shop<C>) {
    #[idempotent(name = "polls.vote", key = "{voter}:{poll}", strategy = "unique", db = db, wait = PATIENCE)]
    async fn vote(db: &mut impl Db, voter: &str, poll: u32, choice: i64) -> Ran {
        effect(db, choice).await
    }

    assert_all_alike(&shop.crowd(async |db, _| vote(db, "ada", 1, 7).await).await);
    let db = &mut shop.connect().await;
    assert_eq!(vote(db, "ada", 1, 8).await, Err(Refused(PayloadMismatch)));
    assert_eq!(shop.rows().await, (1, 1));
    let year = shop.number("SELECT expires_at FROM idem_records").await / (366 * 86_400_000) + 1970;
    assert!(year > 3000, "{year}");

    vote(db, "ada", 2, 7).await.unwrap();
    vote(db, "Ada", 1, 7).await.unwrap();
    assert_eq!(shop.rows().await, (3, 3));
}

at_every_isolation!(scenario_6_messages_that_are_delivered_twice_or_left_midway_land_once);
async fn scenario_6_messages_that_are_delivered_twice_or_left_midway_land_once<C: Db>(shop: &Shop<C>) {
    drop_midway(&mut shop.connect().await, placing(0)).await;
    let results = shop.crowd(async |db, caller| place(db, caller % 10).await).await;
    assert!(results.iter().all(Ran::is_ok) && results.chunks(10).all(|ten| ten == &results[..10]), "{results:?}");
    assert_eq!(shop.rows().await, (10, 10));
    assert_eq!(shop.number("SELECT count(DISTINCT item) FROM effects").await, 10);
}

at_every_isolation!(scenario_8_a_phone_number_that_registers_twice_at_once_has_one_row_and_both_succeed);
async fn scenario_8_a_phone_number_that_registers_twice_at_once_has_one_row_and_both_succeed<C: Db>(shop: &Shop<C>) {
    #[idempotent(name = "events.register", key = "{phone}", strategy = "unique", db = db, compare(), wait = PATIENCE)]
    async fn register(db: &mut impl Db, phone: &str, form: i64) -> Ran {
        effect(db, form).await
    }

    assert_all_alike(&shop.crowd(async |db, caller| register(db, "555-0100", caller).await).await);
    assert_eq!(shop.rows().await, (1, 1));
}

at_every_isolation!(scenario_9_check_then_update_on_one_order_loses_no_update);
async fn scenario_9_check_then_update_on_one_order_loses_no_update<C: Db>(shop: &Shop<C>) {
    #[idempotent(key = "{request}", strategy = "pessimistic", db = db, row = orders(id = C::int(1)), wait = PATIENCE)]
    async fn add_a_cent<C: Db>(db: &mut C, request: i64) -> Ran {
        let cents = db.number("SELECT cents FROM orders WHERE id = 1").await? + 1;
        db.run(format!("UPDATE orders SET cents = {cents} WHERE id = 1")).await?;
        Ok(cents)
    }

    let results = shop.crowd(add_a_cent).await;
    assert!((1..=50).all(|cents| results.contains(&Ok(cents))), "{results:?}");
    assert_eq!(shop.order(1).await, [50, 2, 1]);
}

on_databases!(scenario_9_check_then_update_on_one_order_blocks_no_other: postgres, repeatable_read, serializable, mysql);
async fn scenario_9_check_then_update_on_one_order_blocks_no_other<C: Db>(shop: &Shop<C>) {
    let (mut first, mut second) = shop.connect_two().await;
    let mut holder = first.begin().await.unwrap();
    touch(&mut *holder, 1, 1).await.unwrap();
    touch(&mut second, 2, 2).await.unwrap();
    assert_eq!(make(&mut second, touching::<C>(3, 1).wait(ms(0))).await, Err(Refused(InProgress)));
    holder.commit().await.unwrap();
    assert_eq!(shop.rows().await, (2, 2));
}

at_every_isolation!(scenario_10_an_edit_form_that_is_repeated_replays_and_a_stale_one_is_refused);
async fn scenario_10_an_edit_form_that_is_repeated_replays_and_a_stale_one_is_refused<C: Db>(shop: &Shop<C>) {
    #[idempotent(
        key = "{form}",
        strategy = "optimistic",
        db = db,
        row = orders(id = C::int(1)),
        version(version = C::int(seen)),
        wait = PATIENCE,
    )]
    async fn edit<C: Db>(db: &mut C, form: i64, seen: i64) -> Ran {
        effect(db, form).await
    }

    assert_all_alike(&shop.crowd(async |db, _| edit(db, 100, 1).await).await);
    assert_eq!((shop.rows().await, shop.order(1).await), ((1, 1), [0, 2, 2]));

    let results = shop.crowd(async |db, caller| edit(db, caller, 2).await).await;
    assert_eq!(count(&results, Refused(StaleVersion)), 49, "{results:?}");
    assert_eq!((shop.rows().await, shop.order(1).await), ((2, 2), [0, 2, 3]));
}

at_every_isolation!(scenario_11_a_payment_callback_that_repeats_pays_once_and_never_a_cancelled_order);
async fn scenario_11_a_payment_callback_that_repeats_pays_once_and_never_a_cancelled_order<C: Db>(shop: &Shop<C>) {
    #[idempotent(
        key = "{order}",
        strategy = "state",
        db = db,
        row = orders(id = C::int(order)),
        state(status = C::int(2) => C::int(3)),
        wait = PATIENCE,
    )]
    async fn paid<C: Db>(db: &mut C, order: i64) -> Ran {
        effect(db, order).await
    }

    assert_all_alike(&shop.crowd(async |db, _| paid(db, 1).await).await);
    shop.run("UPDATE orders SET status = 5 WHERE id = 2").await;
    assert_eq!(paid(&mut shop.connect().await, 2).await, Err(Refused(WrongState)));
    assert_eq!((shop.rows().await, shop.order(1).await, shop.order(2).await), ((1, 1), [0, 3, 1], [0, 5, 1]));
}

// The body never writes the locked row, so only the lock can make it count from a fresh snapshot.
at_every_isolation!(scenario_16_a_player_who_sends_many_plays_at_once_gets_two);
async fn scenario_16_a_player_who_sends_many_plays_at_once_gets_two<C: Db>(shop: &Shop<C>) {
    #[idempotent(key = "{request}", strategy = "pessimistic", db = db, row = orders(id = C::int(1)), wait = PATIENCE)]
    async fn play<C: Db>(db: &mut C, request: i64) -> Ran {
        if db.number("SELECT count(*) FROM effects").await? >= 2 {
            return Err(Declined);
        }
        effect(db, request).await
    }

    let results = shop.crowd(play).await;
    assert_eq!(count(&results, Declined), 48, "{results:?}");
    assert_eq!(shop.rows().await, (2, 2));
}
