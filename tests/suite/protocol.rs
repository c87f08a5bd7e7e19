//! Any request or reply can be lost, delayed, reordered or sent twice.

use futures_util::future::join_all;

use crate::rig::*;

in_paused_time!(a_late_release_does_not_free_the_next_attempts_claim);
async fn a_late_release_does_not_free_the_next_attempts_claim(store: &Backend) {
    #[retryable]
    #[idempotent(name = "pay", key = "{order}")]
    async fn retried(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let (effect, node) =
        (Effect::failing([Busy]).lasting(secs(3)), store.node().once(Step::Release, Fault::Echo(secs(1))));
    let duplicate = async {
        sleep(secs(5)).await;
        pay(&effect, 1).await
    };
    assert_eq!(join!(node.run(retried(&effect, 1)), duplicate), (Ok(2), Ok(2)));
    assert_eq!(effect.runs(), 2);
}

on_every_store!(every_step_is_safe_to_send_twice);
async fn every_step_is_safe_to_send_twice(store: &Backend) {
    let (effect, node) = (Effect::failing([Busy]), store.node());
    node.network.inject(|_| Some(Fault::Resend));
    node.run(async {
        assert_eq!(pay(&effect, 1).await, Err(Busy));
        drop(effect.midway(pay(&effect, 1)).await);
        node.idem.shutdown().await;
        assert_eq!([pay_or_rerun(&effect, 1).await, pay(&effect, 1).await], [Ok(3); 2]);
        let token = issue().await;
        assert_eq!([submit(&effect, &token).await, submit(&effect, &token).await], [Ok(4); 2]);
    })
    .await;
    assert_eq!(store.journal.count(Decision::LeaseLost), 0);
}

on_every_store!(a_claim_whose_reply_was_lost_is_released_until_that_is_acknowledged);
async fn a_claim_whose_reply_was_lost_is_released_until_that_is_acknowledged(store: &Backend) {
    let node = store.node().once(Step::Claim, Fault::LoseReply);
    let (effect, node) =
        (Effect::new(), node.once(Step::Release, Fault::Refuse).once(Step::Release, Fault::LoseRequest));
    assert_eq!(node.run(pay(&effect, 1)).await, Err(Refused(Store)));
    node.idem.shutdown().await;
    assert_eq!((node.network.sent(Step::Release), pay_without_waiting(&effect, 1).await), (3, Ok(1)));
}

in_paused_time!(a_claim_that_arrives_after_its_release_does_not_strand_the_key);
async fn a_claim_that_arrives_after_its_release_does_not_strand_the_key(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().once(Step::Claim, Fault::Delay(secs(240))));
    assert_eq!(node.run(pay(&effect, 1)).await, Err(Refused(Store)));
    sleep(secs(270)).await;
    assert_eq!(pay_without_waiting(&effect, 1).await, Ok(1));
}

in_paused_time!(a_claim_that_arrives_after_an_older_release_has_expired_does_not_strand_the_key);
async fn a_claim_that_arrives_after_an_older_release_has_expired_does_not_strand_the_key(store: &Backend) {
    let (effect, node) = (Effect::failing([Busy]), store.node().once(Step::Claim, Fault::Delay(secs(10))));
    assert_eq!(pay(&effect, 1).await, Err(Busy));
    sleep(secs(295)).await;
    assert_eq!(node.run(pay(&effect, 1)).await, Err(Refused(Store)));
    sleep(secs(30)).await;
    assert_eq!(pay_without_waiting(&effect, 1).await, Ok(2));
}

in_paused_time!(a_repeated_release_does_not_put_back_the_marker_that_a_late_claim_is_aimed_at);
async fn a_repeated_release_does_not_put_back_the_marker_that_a_late_claim_is_aimed_at(store: &Backend) {
    let effect = Effect::failing([Busy; 2]);
    let first = store.node().once(Step::Release, Fault::LoseReply).once(Step::Release, Fault::Delay(secs(2)));
    let second = store.node().once(Step::Claim, Fault::Delay(ms(1))).once(Step::Claim, Fault::Echo(secs(5)));
    assert_eq!([first.run(pay(&effect, 1)).await, second.run(pay(&effect, 1)).await], [Err(Busy); 2]);
    sleep(secs(30)).await;
    assert_eq!(pay_without_waiting(&effect, 1).await, Ok(3));
}

in_paused_time!(a_late_claim_over_a_released_one_does_not_strand_the_key);
async fn a_late_claim_over_a_released_one_does_not_strand_the_key(store: &Backend) {
    let effect = Effect::failing([Busy]);
    assert_eq!(pay(&effect, 1).await, Err(Busy));
    // The first claim finds the marker, and the second is aimed at it.
    let node = store.node().once(Step::Claim, Fault::Delay(ms(1))).once(Step::Claim, Fault::Delay(secs(5)));
    assert!(timeout(secs(1), node.run(pay(&effect, 1))).await.is_err());
    sleep(secs(30)).await;
    assert_eq!(pay_without_waiting(&effect, 1).await, Ok(2));
}

in_paused_time!(of_two_claims_over_one_release_only_one_wins);
async fn of_two_claims_over_one_release_only_one_wins(store: &Backend) {
    let (effect, nodes) = (Effect::failing([Busy]).lasting(secs(1)), [store.node(), store.node()]);
    assert_eq!(pay(&effect, 1).await, Err(Busy));
    let slow = |node: &Node| {
        node.network.inject(|_| Some(Fault::DelayReply(ms(10))));
        node.run(pay(&effect, 1))
    };
    assert_eq!(join_all(nodes.iter().map(slow)).await, [Ok(2); 2]);
}

in_paused_time!(the_body_starts_only_within_the_lease_of_its_claim);
async fn the_body_starts_only_within_the_lease_of_its_claim(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().once(Step::Claim, Fault::DelayReply(secs(2))));
    let stalled = async { pay_by(payment(1).lease(secs(1)), &effect).await };
    assert_eq!((node.run(stalled).await, effect.runs()), (Err(Refused(Store)), 0));
    assert_eq!(pay_without_waiting(&effect, 1).await, Ok(1));
}

on_every_store!(a_release_after_a_takeover_keeps_the_interrupted_mark_and_the_fingerprint);
async fn a_release_after_a_takeover_keeps_the_interrupted_mark_and_the_fingerprint(_: &Backend) {
    let effect = Effect::failing([Busy; 2]);
    drop(effect.midway(pay(&effect, 1)).await);
    assert_eq!(pay_or_rerun(&effect, 1).await, Err(Busy));
    assert_eq!(pay(&effect, 1).await, Err(Refused(Interrupted)));
    assert_eq!(pay_by(payment(1).compare("more").rerun_on_interrupt(), &effect).await, Err(Refused(PayloadMismatch)));
    assert_eq!((pay_or_rerun(&effect, 1).await, effect.calls()[2].is_rerun()), (Ok(3), true));
}

on_every_store!(a_takeover_whose_reply_was_lost_leaves_the_call_interrupted);
async fn a_takeover_whose_reply_was_lost_leaves_the_call_interrupted(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().once(Step::TakeOver, Fault::LoseReply));
    drop(effect.midway(pay(&effect, 1)).await);
    assert_eq!(node.run(pay_or_rerun(&effect, 1)).await, Err(Refused(Store)));
    assert_eq!((pay(&effect, 1).await, effect.runs()), (Err(Refused(Interrupted)), 1));
}

in_paused_time!(a_short_ttl_does_not_cost_a_holder_that_is_cut_off_its_record);
async fn a_short_ttl_does_not_cost_a_holder_that_is_cut_off_its_record(store: &Backend) {
    let (effect, cut_off) = (Effect::new(), store.node().without(Step::Renew));
    let call = async || pay_by(payment(1).ttl(secs(1)), &effect).await;
    let holder = effect.midway(cut_off.run(call())).await;
    sleep(secs(300)).await;
    assert_eq!(call().await, Err(Refused(Interrupted)));
    assert_eq!((holder.finish().await, call().await), (Ok(1), Ok(1)));
}

/// Calls over and over from three processes on a bad network, and gives up on some calls midway.
async fn storm<F: Future<Output = Ran>>(store: &Backend, seed: u64, call: impl Fn() -> F) -> Vec<usize> {
    let caller = async |number: u64| {
        let (node, mut random) = (store.node(), fastrand::Rng::with_seed(3 * seed + number));
        node.network.inject_random(random.u64(..), 35, secs(20));
        let mut values = Vec::new();
        for _ in 0..6 {
            sleep(ms(random.u64(..2000))).await;
            values.extend(timeout(ms(random.u64(..20_000)), node.run(call())).await.ok().and_then(Result::ok));
        }
        node.network.heal();
        node.idem.shutdown().await;
        values
    };
    let values = join_all((0..3).map(caller)).await.concat();
    sleep(secs(30)).await;
    values
}

in_paused_time!(on_a_bad_network_a_body_starts_again_only_after_an_error);
async fn on_a_bad_network_a_body_starts_again_only_after_an_error(store: &Backend) {
    for seed in 0..60 {
        let (effect, token) = (Effect::failing([Busy; 2]).lasting(ms(500)), issue().await);
        let call = async || {
            let by_token = Idem::current().unwrap().call("submit", key!("{token}")).token();
            pay_by(if seed % 2 == 0 { payment(seed) } else { by_token }, &effect).await
        };
        store.journal.take();
        let values = storm(store, seed, call).await;
        assert!(effect.runs() <= 3 && values.iter().all(|&value| value == 3), "seed {seed}: {values:?}");
        if store.journal.count(Decision::Abandoned) == 0 {
            assert!(
                matches!(call().await, Ok(3) | Err(Busy)),
                "seed {seed}: no body was dropped, yet the key is stuck"
            );
        }
    }
}
