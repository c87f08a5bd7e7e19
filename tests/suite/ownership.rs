//! Nobody but its holder can touch a claim.

use idem_runtime::testing::TestClock;

use crate::rig::*;

on_every_store!(a_rejected_duplicate_leaves_the_first_callers_record_alone);
async fn a_rejected_duplicate_leaves_the_first_callers_record_alone(store: &Backend) {
    let effect = Effect::new();
    let first = effect.midway(pay(&effect, 1)).await;
    let unlucky = store.node().once(Step::Claim, Fault::LoseReply);
    assert_eq!(unlucky.run(pay(&effect, 1)).await, Err(Refused(Store)));
    unlucky.idem.shutdown().await;
    assert_eq!(pay_by(payment(1).compare("more"), &effect).await, Err(Refused(PayloadMismatch)));
    assert!(timeout(ms(10), pay(&effect, 1)).await.is_err());
    Idem::current().unwrap().shutdown().await;

    assert_eq!(pay_without_waiting(&effect, 1).await, Err(Refused(InProgress)));
    assert_eq!((first.finish().await, pay(&effect, 1).await), (Ok(1), Ok(1)));
}

in_paused_time!(a_slow_takeover_does_not_overwrite_a_fresh_result);
async fn a_slow_takeover_does_not_overwrite_a_fresh_result(store: &Backend) {
    let (effect, cut_off) = (Effect::new().lasting(secs(12)), store.node().without(Step::Renew));
    let slow = store.node().once(Step::TakeOver, Fault::Delay(ms(2500)));
    let results = join!(biased; cut_off.run(pay(&effect, 1)), slow.run(pay_or_rerun(&effect, 1)));
    assert_eq!((results, slow.network.sent(Step::TakeOver), effect.runs()), ((Ok(1), Ok(1)), 1, 1));
}

in_paused_time!(a_slow_takeover_fails_if_the_holder_has_spoken_since);
async fn a_slow_takeover_fails_if_the_holder_has_spoken_since(store: &Backend) {
    let (effect, cut_off) = (Effect::new(), store.node().without(Step::Renew));
    let _holder = effect.midway(cut_off.run(pay(&effect, 1))).await;
    sleep(secs(11)).await;
    cut_off.network.heal();
    let slow = store.node().once(Step::TakeOver, Fault::Delay(ms(2900)));
    assert_eq!(slow.run(pay_or_rerun(&effect, 1)).await, Err(Refused(InProgress)));
    assert_eq!((slow.network.sent(Step::TakeOver), effect.runs()), (1, 1));
}

in_paused_time!(a_holder_that_outlived_its_lease_cannot_touch_its_successors_claim);
async fn a_holder_that_outlived_its_lease_cannot_touch_its_successors_claim(store: &Backend) {
    // It succeeds, fails, or is dropped.
    for (order, failure, finishes) in [(1, None, true), (2, Some(Busy), true), (3, None, false)] {
        let (effect, cut_off) = (Effect::failing(failure), store.node().without(Step::Renew));
        let late = effect.midway(cut_off.run(pay(&effect, order))).await;
        sleep(secs(11)).await;
        let successor = effect.midway(pay_or_rerun(&effect, order)).await;
        cut_off.network.heal();
        sleep(secs(11)).await;
        assert_eq!(effect.calls().iter().map(Call::lease_lost).collect::<Vec<_>>(), [true, false]);
        if finishes {
            assert_eq!(late.finish().await, failure.map_or(Ok(1), Err));
        } else {
            drop(late);
        }
        assert_eq!(pay_without_waiting(&effect, order).await, Err(Refused(InProgress)));
        assert_eq!((successor.finish().await, pay(&effect, order).await), (Ok(2), Ok(2)));
    }
}

in_paused_time!(renewal_ends_with_its_call);
async fn renewal_ends_with_its_call(store: &Backend) {
    let (effect, node) = (Effect::failing([Busy]).lasting(secs(20)), store.node());
    assert_eq!(node.run(pay(&effect, 1)).await, Err(Busy));
    assert_eq!(node.run(pay(&effect, 2)).await, Ok(2));
    assert!(timeout(secs(15), node.run(pay(&effect, 3))).await.is_err());
    let renewals = node.network.sent(Step::Renew);
    sleep(secs(60)).await;
    assert!(renewals > 0 && node.network.sent(Step::Renew) == renewals);
}

in_paused_time!(a_renewal_that_arrives_late_does_not_revive_a_finished_claim);
async fn a_renewal_that_arrives_late_does_not_revive_a_finished_claim(store: &Backend) {
    let (effect, node) = (Effect::new().lasting(secs(4)), store.node().once(Step::Renew, Fault::Delay(secs(2))));
    assert_eq!(node.run(pay(&effect, 1)).await, Ok(1));
    sleep(secs(60)).await;
    assert_eq!((pay_or_rerun(&effect, 1).await, store.journal.count(Decision::LeaseLost)), (Ok(1), 0));
}

in_paused_time!(a_body_that_lasts_five_leases_is_not_joined_by_a_second);
async fn a_body_that_lasts_five_leases_is_not_joined_by_a_second(store: &Backend) {
    let (effect, node) = (Effect::new().lasting(secs(50)), store.node().once(Step::Renew, Fault::Silence));
    let eager = pay_by(payment(1).wait(secs(60)).rerun_on_interrupt(), &effect);
    assert_eq!(join!(biased; node.run(pay(&effect, 1)), eager), (Ok(1), Ok(1)));
    assert_eq!(effect.runs(), 1);
}

in_paused_time!(only_the_stores_clock_judges_a_lease);
async fn only_the_stores_clock_judges_a_lease(store: &Backend) {
    let effect = Effect::new();
    advance(secs(3600)).await;
    let an_hour_behind = TestClock::new().builder().store(store.node().network);
    for (order, holder, duplicate) in
        [(1, &an_hour_behind, &store.runtime().await), (2, &store.runtime().await, &an_hour_behind)]
    {
        let _running = effect.midway(holder.scope(pay(&effect, order))).await;
        assert_eq!(duplicate.scope(pay_or_rerun(&effect, order)).await, Err(Refused(InProgress)));
    }
}

in_paused_time!(a_short_lease_is_renewed_beside_a_long_one);
async fn a_short_lease_is_renewed_beside_a_long_one(_: &Backend) {
    let effect = Effect::new();
    let _long = effect.midway(pay_by(payment(1).lease(secs(3600)), &effect)).await;
    sleep(secs(1)).await;
    let _short = effect.midway(pay_by(payment(2).lease(ms(30)), &effect)).await;
    assert_eq!(pay_or_rerun(&effect, 2).await, Err(Refused(InProgress)));
}

on_every_store!(a_body_that_blocks_its_thread_keeps_its_lease);
async fn a_body_that_blocks_its_thread_keeps_its_lease(store: &Backend) {
    let node = store.node();
    let body = || async {
        let deadline = Instant::now() + PATIENCE;
        while node.network.sent(Step::Renew) == 0 && Instant::now() < deadline {
            std::thread::sleep(ms(10));
        }
        Ok::<_, Error>(node.network.sent(Step::Renew))
    };
    assert!(node.idem.call("block", key!("thread")).lease(secs(3)).run(body).await.unwrap().value > 0);
}

on_every_store!(threads_that_race_for_many_keys_run_each_once);
async fn threads_that_race_for_many_keys_run_each_once(store: &Backend) {
    let (effect, replicas) = (Effect::new(), [store.runtime().await, store.runtime().await]);
    let racers: tokio::task::JoinSet<_> = (0..8)
        .map(|racer| {
            let effect = effect.clone();
            replicas[racer % 2].scope(async move {
                let mut results = Vec::new();
                for order in 0..100 {
                    results.push(pay(&effect, order).await.unwrap());
                }
                results
            })
        })
        .collect();
    let results = racers.join_all().await;
    assert!(results.iter().all(|seen| *seen == results[0]));
    assert_eq!(effect.runs(), 100);
}
