//! What becomes of the units, for each way in which a call can end.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use super::*;

on_every_store!(units_are_taken_before_the_body_and_go_back_on_an_error);
async fn units_are_taken_before_the_body_and_go_back_on_an_error(_: &Backend) {
    let effect = Effect::failing([Busy]);
    let running = effect.midway(win(&effect)).await;
    assert_eq!(prizes_used().await, 1);
    assert_eq!((running.finish().await, prizes_used().await), (Err(Busy), 0));
    for expected in [Ok(2), Ok(3), Err(Refused(QuotaExceeded))] {
        assert_eq!(win(&effect).await, expected);
    }
    assert_eq!(effect.runs(), 3);
}

on_every_store!(only_a_body_that_may_have_had_its_effect_keeps_its_units);
async fn only_a_body_that_may_have_had_its_effect_keeps_its_units(_: &Backend) {
    for (order, failure, used) in [(1, Busy, 0), (2, Declined, 0), (3, LostReply, 1)] {
        assert_eq!((win_once(&Effect::failing([failure]), order).await, prizes_used().await), (Err(failure), used));
    }
}

on_every_store!(a_body_that_is_dropped_or_panics_keeps_its_units);
async fn a_body_that_is_dropped_or_panics_keeps_its_units(_: &Backend) {
    async fn explode() -> Ran {
        tokio::task::yield_now().await;
        panic!("in the body")
    }

    let effect = Effect::new();
    drop(effect.midway(win(&effect)).await);
    drop(effect.midway(win_once(&effect, 1)).await);
    assert!(AssertUnwindSafe(prizes(9).run(explode)).catch_unwind().await.is_err());
    assert!(AssertUnwindSafe(payment(2).quota(prizes(9)).run(explode)).catch_unwind().await.is_err());
    Idem::current().unwrap().shutdown().await;
    assert_eq!(prizes_used().await, 4);
}

on_every_store!(replays_cost_nothing_and_work_when_nothing_is_left);
async fn replays_cost_nothing_and_work_when_nothing_is_left(store: &Backend) {
    let effect = Effect::new();
    assert_eq!(store.at_once(6, &effect, || win_once(&effect, 1)).await, [Ok(1); 6]);
    assert_eq!((prizes_used().await, win_once(&effect, 2).await), (1, Ok(2)));
    assert_eq!((win_once(&effect, 1).await, prizes_used().await), (Ok(1), 2));
}

on_every_store!(a_refused_call_leaves_its_key_free_and_its_token_unspent);
async fn a_refused_call_leaves_its_key_free_and_its_token_unspent(_: &Backend) {
    let (effect, token) = (Effect::new(), issue().await);
    let by_token = Idem::current().unwrap().call("submit", key!("{token}")).token();
    for (run, plan) in [(1, payment(1)), (2, by_token)] {
        let error = refusal(plan.clone().quota(prizes(0)), &effect).await;
        assert_eq!((error.kind(), error.quota(), error.call_id().is_some()), (QuotaExceeded, Some("prizes"), true));
        assert_eq!(pay_by(plan.quota(prizes(2)), &effect).await, Ok(run));
    }
}

on_every_store!(stacked_quotas_are_all_or_nothing);
async fn stacked_quotas_are_all_or_nothing(_: &Backend) {
    let (effect, refused) = (Effect::failing([Busy]), Err(Refused(QuotaExceeded)));
    for (user, expected, turns, prizes) in [
        (1, Err(Busy), 0, 0),
        (1, Ok(2), 1, 1),
        (1, Ok(3), 2, 2),
        (1, refused, 2, 2),
        (2, Ok(4), 1, 3),
        (2, refused, 1, 3),
    ] {
        assert_eq!(
            (win_as(&effect, user).await, turns_used(user).await, prizes_used().await),
            (expected, turns, prizes)
        );
    }
}

in_paused_time!(a_caller_over_their_own_limit_never_holds_a_unit_of_everybodys);
async fn a_caller_over_their_own_limit_never_holds_a_unit_of_everybodys(store: &Backend) {
    let effect = Effect::new();
    assert_eq!([win_as(&effect, 1).await, win_as(&effect, 1).await], [Ok(1), Ok(2)]);
    store.journal.take();
    assert_eq!(win_as(&effect, 1).await, Err(Refused(QuotaExceeded)));
    let events: Vec<_> = store.journal.take().iter().map(|event| (event.name, event.decision)).collect();
    assert_eq!(events, [("turns", Decision::Refused(QuotaExceeded))]);
}

in_paused_time!(each_attempt_takes_afresh_and_a_refusal_is_not_retried);
async fn each_attempt_takes_afresh_and_a_refusal_is_not_retried(store: &Backend) {
    use Decision::{Granted, Refunded};

    #[retryable(attempts = 5)]
    #[quota(name = "prizes", limit = 1)]
    async fn insist(effect: &Effect) -> Ran {
        effect.run().await
    }

    let (effect, node) = (Effect::failing([Busy]), store.node().once(Step::Take, Fault::LoseReply));
    assert_eq!(
        [node.run(insist(&effect)).await, node.run(insist(&effect)).await],
        [Ok(2), Err(Refused(QuotaExceeded))]
    );
    assert_eq!((node.network.sent(Step::Take), store.journal.count(Granted), store.journal.count(Refunded)), (4, 2, 2));
}

in_paused_time!(a_rerun_pays_again_and_a_call_without_a_key_pays_too);
async fn a_rerun_pays_again_and_a_call_without_a_key_pays_too(_: &Backend) {
    let (effect, absent) = (Effect::new(), None::<u64>);
    drop(effect.midway(win_once(&effect, 1)).await);
    assert_eq!(pay_by(payment(1).rerun_on_interrupt().quota(prizes(3)), &effect).await, Ok(2));
    let keyless = Idem::current().unwrap().call("pay", key!("{absent}")).run_on_missing_key().quota(prizes(3));
    assert_eq!(pay_by(keyless.clone(), &Effect::failing([Busy])).await, Err(Busy));
    assert_eq!(pay_by(keyless.clone(), &effect).await, Ok(3));
    assert_eq!(pay_by(keyless, &effect).await, Err(Refused(QuotaExceeded)));
}

in_paused_time!(a_detached_call_gives_back_after_its_caller_has_gone);
async fn a_detached_call_gives_back_after_its_caller_has_gone(_: &Backend) {
    #[idempotent(key = "{order}", detach)]
    #[quota(name = "prizes", limit = 1)]
    async fn detached(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    assert!(timeout(secs(1), detached(&Effect::failing([Busy]).lasting(secs(2)), 1)).await.is_err());
    assert_eq!(prizes_used().await, 1);
    Idem::current().unwrap().shutdown().await;
    assert_eq!(prizes_used().await, 0);
}
