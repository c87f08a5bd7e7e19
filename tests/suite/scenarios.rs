//! The situations that idem exists for.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use std::collections::HashSet;
use std::sync::Mutex;

use idem_runtime::CallId;

use crate::rig::*;

on_every_store!(scenario_1_save_is_clicked_several_times);
async fn scenario_1_save_is_clicked_several_times(store: &Backend) {
    let (effect, token) = (Effect::new(), issue().await);
    assert_eq!(store.at_once(9, &effect, || submit(&effect, &token)).await, [Ok(1); 9]);
    assert_eq!(submit(&effect, &token).await, Ok(1));
    assert_eq!(effect.runs(), 1);
}

on_every_store!(scenario_4_a_call_to_a_third_party_times_out_and_is_retried);
async fn scenario_4_a_call_to_a_third_party_times_out_and_is_retried(_: &Backend) {
    /// Acts once for each key that it is sent, and then its reply may be lost.
    async fn third_party(acted_on: &Mutex<HashSet<CallId>>, reply: &Effect) -> Ran {
        acted_on.lock().unwrap().insert(Call::current().unwrap().id());
        reply.run().await
    }
    #[retryable(delay = "1ms", timeout = "20ms")]
    async fn notify(acted_on: &Mutex<HashSet<CallId>>, reply: &Effect) -> Ran {
        third_party(acted_on, reply).await
    }
    #[retryable(delay = "1ms")]
    #[idempotent(key = "{order}", skip(acted_on))]
    async fn charge(acted_on: &Mutex<HashSet<CallId>>, reply: &Effect, order: u64) -> Ran {
        third_party(acted_on, reply).await
    }

    let (acted_on, reply) = (Mutex::default(), Effect::new());
    let _never_arrives = reply.gate();
    assert_eq!(notify(&acted_on, &reply).await, Ok(2));
    assert_eq!(acted_on.lock().unwrap().len(), 1);

    // With a key, that holds also when the retries run out and the caller comes back.
    let reply = Effect::failing([LostReply; 4]);
    assert_eq!(charge(&acted_on, &reply, 7).await, Err(LostReply));
    assert_eq!(charge(&acted_on, &reply, 7).await, Ok(5));
    assert_eq!(acted_on.lock().unwrap().len(), 2);
}

on_every_store!(scenario_5_the_network_repeats_a_request);
async fn scenario_5_the_network_repeats_a_request(store: &Backend) {
    let effect = Effect::new();
    assert_eq!(store.at_once(30, &effect, || pay(&effect, 7)).await, [Ok(1); 30]);
    assert_eq!(pay(&effect, 7).await, Ok(1));
    assert_eq!(effect.runs(), 1);
}

on_every_store!(scenario_7_a_scheduled_job_fires_on_three_replicas_or_twice);
async fn scenario_7_a_scheduled_job_fires_on_three_replicas_or_twice(store: &Backend) {
    #[idempotent(key = "report:{slot}")]
    async fn report(effect: &Effect, slot: &str) -> Ran {
        effect.run().await
    }

    let effect = Effect::new();
    for (slot, run) in [("09:00", 1), ("10:00", 2)] {
        assert_eq!(store.at_once(3, &effect, || report(&effect, slot)).await, [Ok(run); 3]);
        assert_eq!(report(&effect, slot).await, Ok(run));
    }
    assert_eq!(effect.runs(), 2);
}

on_every_store!(scenario_12_a_duplicate_is_dropped_and_answered_with_success);
async fn scenario_12_a_duplicate_is_dropped_and_answered_with_success(store: &Backend) {
    #[idempotent(key = "{post}", wait = 0, on_refusal = |e| if e.kind() == InProgress { Ok(()) } else { Err(e.into()) })]
    async fn like(effect: &Effect, post: u64) -> Result<(), Fail> {
        effect.run().await.map(drop)
    }

    let effect = Effect::new();
    let first = effect.midway(like(&effect, 7)).await;
    assert_eq!(like(&effect, 7).await, Ok(()));
    assert_eq!(store.runtime().await.scope(like(&effect, 7)).await, Ok(()));
    assert_eq!(first.finish().await, Ok(()));
    assert_eq!((effect.runs(), store.journal.count(Decision::Waiting)), (1, 0));
}

on_every_store!(scenario_13_the_business_call_fails_after_the_token_was_taken);
async fn scenario_13_the_business_call_fails_after_the_token_was_taken(_: &Backend) {
    let (effect, token) = (Effect::failing([Busy; 2]), issue().await);
    for expected in [Err(Busy), Err(Busy), Ok(3), Ok(3)] {
        assert_eq!(submit(&effect, &token).await, expected);
    }
    assert_eq!(effect.runs(), 3);
}

on_every_store!(scenario_13_after_a_crash_the_token_does_not_work_again);
async fn scenario_13_after_a_crash_the_token_does_not_work_again(store: &Backend) {
    #[idempotent(key = "{token}", strategy = "token", lease = "2s")]
    async fn save(effect: &Effect, token: &str) -> Ran {
        effect.run().await
    }

    let (effect, token) = (Effect::new(), issue().await);
    store.crash_during(&effect, save(&effect, &token)).await;
    assert_eq!(save(&effect, &token).await, Err(Refused(Interrupted)));
    assert_eq!(effect.runs(), 1);
}

on_every_store!(scenario_14_a_benefit_is_claimed_again_after_the_caller_rolls_back);
async fn scenario_14_a_benefit_is_claimed_again_after_the_caller_rolls_back(store: &Backend) {
    #[idempotent(name = "benefits.grant", key = "{member}:{call_sn}")]
    async fn grant(effect: &Effect, member: u64, call_sn: &str, points: u32) -> Ran {
        effect.run().await
    }

    let effect = Effect::new();
    assert_eq!(grant(&effect, 1, "sn-1", 50).await, Ok(1));
    assert_eq!(store.runtime().await.scope(grant(&effect, 1, "sn-1", 50)).await, Ok(1));
    assert_eq!(grant(&effect, 1, "sn-1", 500).await, Err(Refused(PayloadMismatch)));
    assert_eq!(grant(&effect, 2, "sn-1", 50).await, Ok(2), "another member may use the same serial number");
    assert_eq!(effect.runs(), 2);
}

on_every_store!(scenario_15_a_slow_registration_is_queued_and_polled_by_serial_number);
async fn scenario_15_a_slow_registration_is_queued_and_polled_by_serial_number(store: &Backend) {
    #[idempotent(name = "users.register", key = "{user}:{call_sn}", final_err = Fail::if_final)]
    async fn register(effect: &Effect, user: u64, call_sn: &str) -> Ran {
        effect.run().await
    }

    let (effect, endpoint) = (Effect::failing([Declined]), store.runtime().await);
    let poll =
        async |user: u64, call_sn: &str| json_of(&endpoint.record("users.register", key!("{user}:{call_sn}"))).await;
    let rejection = ("sn-1", Err(Declined), r#"{"status":"failed","value":"Declined"}"#);
    for (call_sn, result, answer) in [rejection, ("sn-2", Ok(2), r#"{"status":"done","value":2}"#)] {
        assert_eq!(poll(7, call_sn).await, r#"{"status":"unknown"}"#);
        let consumer = effect.midway(register(&effect, 7, call_sn)).await;
        assert_eq!(poll(7, call_sn).await, r#"{"status":"running"}"#);
        assert_eq!([consumer.finish().await, register(&effect, 7, call_sn).await], [result; 2]);
        assert_eq!(poll(7, call_sn).await, answer);
        assert_eq!(poll(8, call_sn).await, r#"{"status":"unknown"}"#, "another user sees nothing of it");
    }
    assert_eq!(effect.runs(), 2);
}

on_every_store!(scenario_16_two_plays_a_day_and_a_new_player_sends_five_at_once);
async fn scenario_16_two_plays_a_day_and_a_new_player_sends_five_at_once(store: &Backend) {
    #[quota(name = "plays", key = "{player}", limit = 2, per = "1d", utc_offset = *NOON)]
    async fn play(effect: &Effect, player: u64) -> Ran {
        effect.run().await
    }

    for player in [1, 2] {
        let effect = Effect::new();
        let answers = store.crowd(5, |_| play(&effect, player)).await;
        assert_eq!((effect.runs(), count(&answers, Err(Refused(QuotaExceeded)))), (2, 3));
    }
}

on_every_store!(scenario_17_two_items_per_buyer_in_any_quantities);
async fn scenario_17_two_items_per_buyer_in_any_quantities(store: &Backend) {
    #[quota(name = "items", key = "{buyer}", limit = 2, cost = quantity)]
    async fn buy(shipped: &AtomicU32, buyer: usize, quantity: u32) -> Result<u32, Fail> {
        shipped.fetch_add(quantity, Relaxed);
        Ok(quantity)
    }

    for (buyer, (orders, most)) in [([1, 1, 1], 2), ([2, 2, 3], 2), ([1, 2, 1], 2), ([3, 1, 9], 1)].iter().enumerate() {
        let shipped = AtomicU32::new(0);
        let bought = store.crowd(3, |order| buy(&shipped, buyer, orders[order])).await;
        assert_eq!((bought.into_iter().flatten().sum::<u32>(), shipped.into_inner()), (*most, *most), "{orders:?}");
    }
}

on_every_store!(scenario_18_ten_prizes_a_day_for_a_crowd_on_several_servers);
async fn scenario_18_ten_prizes_a_day_for_a_crowd_on_several_servers(store: &Backend) {
    #[idempotent(key = "{person}", wait = "1m")]
    #[quota(name = "prizes", limit = 10, per = "1d", utc_offset = *NOON)]
    async fn claim(effect: &Effect, person: usize) -> Ran {
        effect.run().await
    }

    let (doomed, effect) = (Effect::failing([Busy]), Effect::new());
    let failing = doomed.midway(claim(&doomed, 100)).await;
    let answers = store.crowd(100, |request| claim(&effect, request / 2)).await;
    assert_eq!((effect.runs(), count(&answers, Err(Refused(QuotaExceeded)))), (9, 82));

    assert_eq!(failing.finish().await, Err(Busy));
    let answers = store.crowd(100, |request| claim(&effect, request / 2)).await;
    assert_eq!((effect.runs(), count(&answers, Err(Refused(QuotaExceeded)))), (10, 80));
}

fn count(answers: &[Ran], wanted: Ran) -> usize {
    answers.iter().filter(|answer| **answer == wanted).count()
}
