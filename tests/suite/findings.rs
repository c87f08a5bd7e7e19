//! What a call does about the record that it finds.

use std::error::Error as _;

use crate::rig::*;

on_every_store!(nothing_is_claimed_and_a_result_is_replayed);
async fn nothing_is_claimed_and_a_result_is_replayed(_: &Backend) {
    let effect = Effect::new();
    for (order, run) in [(1, 1), (2, 2), (1, 1), (2, 2)] {
        assert_eq!(pay(&effect, order).await, Ok(run));
    }
    assert_eq!(effect.runs(), 2);
}

on_every_store!(a_released_claim_is_claimed_by_one_of_many);
async fn a_released_claim_is_claimed_by_one_of_many(store: &Backend) {
    let effect = Effect::failing([Busy]);
    assert_eq!(pay(&effect, 1).await, Err(Busy));
    assert_eq!(store.at_once(9, &effect, || pay(&effect, 1)).await, [Ok(2); 9]);
    assert_eq!(effect.runs(), 2);
}

on_every_store!(when_the_first_call_fails_one_waiter_runs_for_the_rest);
async fn when_the_first_call_fails_one_waiter_runs_for_the_rest(store: &Backend) {
    let effect = Effect::failing([Busy]);
    let mut results = store.at_once(9, &effect, || pay(&effect, 1)).await;
    results.retain(|result| *result != Ok(2));
    assert_eq!((results, effect.runs()), (vec![Err(Busy)], 2));
}

on_every_store!(a_result_that_will_not_decode_is_already_done);
async fn a_result_that_will_not_decode_is_already_done(_: &Backend) {
    let effect = Effect::new();
    payment(1).run(|| async { Ok::<_, Error>("what an older version returned".to_owned()) }).await.unwrap();
    assert_eq!(pay(&effect, 1).await, Err(Refused(AlreadyDone)));
    assert_eq!(pay_or_rerun(&effect, 1).await, Err(Refused(AlreadyDone)));
    assert_eq!(effect.runs(), 0);
}

on_every_store!(a_live_claim_is_in_progress_once_the_wait_is_over);
async fn a_live_claim_is_in_progress_once_the_wait_is_over(store: &Backend) {
    let effect = Effect::new();
    let first = effect.midway(pay(&effect, 1)).await;
    for idem in [Idem::current().unwrap(), store.runtime().await] {
        assert_eq!(idem.scope(pay_without_waiting(&effect, 1)).await, Err(Refused(InProgress)));
        let waiting = async { pay_by(payment(1).wait(ms(20)).rerun_on_interrupt(), &effect).await };
        assert_eq!(idem.scope(waiting).await, Err(Refused(InProgress)));
    }
    assert_eq!((first.finish().await, effect.runs()), (Ok(1), 1));
}

in_paused_time!(a_duplicate_waits_ten_seconds_wherever_it_stands_in_line);
async fn a_duplicate_waits_ten_seconds_wherever_it_stands_in_line(store: &Backend) {
    let (effect, elsewhere, start) = (Effect::new(), store.runtime().await, Instant::now());
    let _first = effect.midway(pay(&effect, 1)).await;
    let timed = async || (pay(&effect, 1).await, start.elapsed());
    let results = join!(timed(), timed(), elsewhere.scope(timed()), elsewhere.scope(timed()));
    assert_eq!(<[_; 4]>::from(results), [(Err(Refused(InProgress)), secs(10)); 4]);
}

in_paused_time!(a_short_wait_is_not_stretched_by_a_long_one_ahead_of_it);
async fn a_short_wait_is_not_stretched_by_a_long_one_ahead_of_it(_: &Backend) {
    let (effect, start) = (Effect::new().lasting(secs(5)), Instant::now());
    let hasty = async { (pay_by(payment(1).wait(secs(1)), &effect).await, start.elapsed()) };
    let results = join!(biased; pay(&effect, 1), pay(&effect, 1), hasty);
    assert_eq!(results, (Ok(1), Ok(1), (Err(Refused(InProgress)), secs(1))));
}

in_paused_time!(duplicates_in_the_holders_process_are_woken_at_once_and_share_their_reads);
async fn duplicates_in_the_holders_process_are_woken_at_once_and_share_their_reads(store: &Backend) {
    let (effect, node, start) = (Effect::new().lasting(secs(2)), store.node(), Instant::now());
    let results = node.run(futures_util::future::join_all((0..100).map(|_| pay(&effect, 1)))).await;
    assert_eq!((results, start.elapsed()), (vec![Ok(1); 100], secs(2)));
    assert!(node.network.sent(Step::Read) <= 2, "{} reads", node.network.sent(Step::Read));
}

in_paused_time!(duplicates_in_another_process_poll_as_one_and_back_off);
async fn duplicates_in_another_process_poll_as_one_and_back_off(store: &Backend) {
    let (effect, node, start) = (Effect::new().lasting(secs(8)), store.node(), Instant::now());
    let duplicates = node.run(futures_util::future::join_all((0..100).map(|_| pay(&effect, 1))));
    assert_eq!(join!(biased; pay(&effect, 1), duplicates), (Ok(1), vec![Ok(1); 100]));
    assert!(start.elapsed() <= secs(9));
    assert!(node.network.sent(Step::Read) < 130, "{} reads", node.network.sent(Step::Read));
}

in_paused_time!(a_waiter_that_leaves_does_not_strand_those_behind_it);
async fn a_waiter_that_leaves_does_not_strand_those_behind_it(store: &Backend) {
    let (effect, elsewhere) = (Effect::new().lasting(secs(2)), store.runtime().await);
    let waiters = elsewhere.scope(async { join!(biased; timeout(secs(1), pay(&effect, 1)), pay(&effect, 1)) });
    let (first, (left, stayed)) = join!(biased; pay(&effect, 1), waiters);
    assert_eq!((first, left.is_err(), stayed), (Ok(1), true, Ok(1)));
}

on_every_store!(a_call_from_inside_the_keys_own_body_is_refused_at_once);
async fn a_call_from_inside_the_keys_own_body_is_refused_at_once(store: &Backend) {
    #[retryable(attempts = 1)]
    async fn indirectly(effect: &Effect) -> Ran {
        pay(effect, 1).await
    }

    let effect = Effect::new();
    let body = || async {
        let through_another_key = payment(2).run(|| pay(&effect, 1)).await.map(|outcome| outcome.value);
        for inner in [pay(&effect, 1).await, pay_detached(&effect, 1).await, indirectly(&effect).await] {
            assert_eq!([inner, through_another_key], [Err(Refused(InProgress)); 2]);
        }
        pay(&effect, 3).await
    };
    assert_eq!(payment(1).run(body).await.unwrap().value, 1);
    assert_eq!(store.journal.count(Decision::Waiting), 0);
}

in_paused_time!(a_lapsed_claim_is_interrupted_for_the_longer_of_ttl_and_five_minutes);
async fn a_lapsed_claim_is_interrupted_for_the_longer_of_ttl_and_five_minutes(store: &Backend) {
    for (order, ttl, kept) in [(1, secs(1), secs(300)), (2, secs(3600), secs(3600))] {
        let effect = Effect::new();
        let call = async || pay_by(payment(order).ttl(ttl).wait(Duration::ZERO), &effect).await;
        store.crash_during(&effect, call()).await;
        advance(ms(9_999)).await;
        assert_eq!(call().await, Err(Refused(InProgress)));
        advance(ms(1)).await;
        assert_eq!(call().await, Err(Refused(Interrupted)));
        advance(kept.saturating_sub(ms(1))).await;
        assert_eq!(call().await, Err(Refused(Interrupted)));
        advance(ms(1)).await;
        assert_eq!(call().await, Ok(2));
    }
}

in_paused_time!(a_waiter_learns_of_a_crash_when_the_lease_lapses);
async fn a_waiter_learns_of_a_crash_when_the_lease_lapses(store: &Backend) {
    let (effect, start) = (Effect::new(), Instant::now());
    store.crash_during(&effect, pay(&effect, 1)).await;
    assert_eq!(pay_by(payment(1).wait(secs(60)), &effect).await, Err(Refused(Interrupted)));
    assert_eq!(start.elapsed(), secs(10));
}

in_paused_time!(a_late_holder_still_settles_its_lapsed_claim);
async fn a_late_holder_still_settles_its_lapsed_claim(store: &Backend) {
    let (effect, cut_off) = (Effect::new(), store.node().without(Step::Renew));
    let late = effect.midway(cut_off.run(pay(&effect, 1))).await;
    sleep(secs(11)).await;
    assert_eq!(pay(&effect, 1).await, Err(Refused(Interrupted)));
    assert_eq!(late.finish().await, Ok(1));
    assert_eq!(pay(&effect, 1).await, Ok(1));
}

on_every_store!(with_rerun_one_of_many_takes_over_an_interrupted_call);
async fn with_rerun_one_of_many_takes_over_an_interrupted_call(store: &Backend) {
    let effect = Effect::new();
    drop(effect.midway(pay(&effect, 1)).await);
    Idem::current().unwrap().shutdown().await;
    assert_eq!(store.at_once(9, &effect, || pay_or_rerun(&effect, 1)).await, [Ok(2); 9]);
    assert_eq!(effect.calls().iter().map(Call::is_rerun).collect::<Vec<_>>(), [false, true]);
}

in_paused_time!(without_a_store_answer_in_time_the_body_does_not_run);
async fn without_a_store_answer_in_time_the_body_does_not_run(store: &Backend) {
    for (fault, after) in [(Fault::Silence, secs(3)), (Fault::Refuse, secs(0)), (Fault::LoseRequest, secs(0))] {
        let (effect, node, start) = (Effect::new(), store.node().once(Step::Claim, fault), Instant::now());
        let error = refusal(node.run(async { payment(1) }).await, &effect).await;
        assert_eq!((error.kind(), error.is_retryable(), start.elapsed(), effect.runs()), (Store, true, after, 0));
        assert!(error.source().is_some());
    }
}

in_paused_time!(a_store_that_fails_during_the_wait_is_not_taken_for_a_free_key);
async fn a_store_that_fails_during_the_wait_is_not_taken_for_a_free_key(store: &Backend) {
    let (effect, blind) = (Effect::new(), store.node().without(Step::Read));
    let _first = effect.midway(pay(&effect, 1)).await;
    assert_eq!((blind.run(pay_or_rerun(&effect, 1)).await, effect.runs()), (Err(Refused(Store)), 1));
}

on_every_store!(a_refusal_names_its_call_and_says_when_to_come_back);
async fn a_refusal_names_its_call_and_says_when_to_come_back(_: &Backend) {
    let effect = Effect::new();
    let _first = effect.midway(pay(&effect, 1)).await;
    let error = refusal(payment(1).wait(Duration::ZERO), &effect).await;
    assert_eq!(error.call_id(), Some(effect.ids()[0]));
    assert!(error.retry_after().is_some());
    assert!(error.to_string().starts_with("pay: ") && error.to_string().contains(&effect.ids()[0].to_string()));
}

#[test]
fn only_passing_refusals_are_retryable() {
    let requests = [MissingKey, InvalidToken, PayloadMismatch, QuotaExceeded, NotInstalled, Config];
    let states = [Interrupted, AlreadyDone, StaleVersion, WrongState, RowNotFound];
    for (kinds, retryable) in [(&[InProgress, Store, TimedOut][..], true), (&requests, false), (&states, false)] {
        for &kind in kinds {
            let error = Error::from(kind);
            assert_eq!((error.kind(), error.is_retryable()), (kind, retryable));
        }
    }
    assert!(Error::from(Interrupted).to_string().contains("may have run"));
}
