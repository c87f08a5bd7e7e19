//! `#[retryable]` and `#[idempotent]` on one function.

use crate::rig::*;

#[retryable(delay = "1ms")]
#[idempotent(name = "pay", key = "{order}", wait = 0, final_err = Fail::if_final, unsure_err = Fail::is_unsure)]
async fn retried(effect: &Effect, order: u64) -> Ran {
    effect.run().await
}

on_every_store!(in_either_order_each_attempt_claims_the_same_key_afresh);
async fn in_either_order_each_attempt_claims_the_same_key_afresh(store: &Backend) {
    #[idempotent(name = "pay", key = "{order}")]
    #[retryable(delay = "1ms")]
    async fn reversed(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let (one, other) = (Effect::failing([Busy; 2]), Effect::failing([Busy; 2]));
    assert_eq!([retried(&one, 1).await, reversed(&other, 2).await], [Ok(3); 2]);
    assert_eq!((store.journal.count(Decision::Claimed), store.journal.count(Decision::Released)), (6, 4));
    assert_eq!((one.ids(), other.ids()), (vec![payment_id(1); 3], vec![payment_id(2); 3]));
}

on_every_store!(final_and_unsure_errors_are_not_retried);
async fn final_and_unsure_errors_are_not_retried(_: &Backend) {
    for (order, error, afterwards) in [(1, Declined, Declined), (2, LostReply, Refused(Interrupted))] {
        let effect = Effect::failing([error]);
        assert_eq!([retried(&effect, order).await, retried(&effect, order).await], [Err(error), Err(afterwards)]);
        assert_eq!(effect.runs(), 1);
    }
}

on_every_store!(under_rerun_an_unsure_error_is_retried_as_a_rerun);
async fn under_rerun_an_unsure_error_is_retried_as_a_rerun(_: &Backend) {
    #[retryable(delay = "1ms")]
    #[idempotent(key = "{order}", unsure_err = Fail::is_unsure, on_interrupt = "rerun")]
    async fn charge(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let effect = Effect::failing([Busy, LostReply]);
    assert_eq!(charge(&effect, 1).await, Ok(3));
    assert_eq!(effect.calls().iter().map(Call::is_rerun).collect::<Vec<_>>(), [false, false, true]);
}

on_every_store!(a_retried_token_is_spent_once);
async fn a_retried_token_is_spent_once(_: &Backend) {
    #[retryable(delay = "1ms")]
    #[idempotent(key = "{token}", strategy = "token")]
    async fn save(effect: &Effect, token: String) -> Ran {
        effect.run().await
    }

    let (effect, token) = (Effect::failing([Busy; 2]), issue().await);
    assert_eq!([save(&effect, token.clone()).await, save(&effect, token).await], [Ok(3); 2]);
}

in_paused_time!(refusals_are_retried_just_when_retryable_and_reach_none_of_the_users_rules);
async fn refusals_are_retried_just_when_retryable_and_reach_none_of_the_users_rules(store: &Backend) {
    fn never<R>(error: &Fail) -> R {
        panic!("a rule saw {error:?}")
    }
    #[retryable(when = never, retry_after = never, recover = fallback)]
    #[idempotent(name = "pay", key = "{order}", wait = 0, final_err = never::<Option<Fail>>, unsure_err = never)]
    async fn charge(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let (effect, node) = (Effect::new(), store.node().once(Step::Claim, Fault::LoseReply));
    assert_eq!(node.run(charge(&effect, 1)).await, Ok(1));
    let running = effect.midway(pay(&effect, 2)).await;
    assert_eq!(charge(&effect, 2).await, Err(Refused(InProgress)));
    drop(running);
    assert_eq!(charge(&effect, 2).await, Err(Refused(Interrupted)));
    let times = |kind| store.journal.count(Decision::Refused(kind));
    assert_eq!([times(Store), times(InProgress), times(Interrupted)], [1, 3, 1]);
}

async fn fallback(_: Fail, _: &Effect, _: u64) -> Ran {
    tokio::task::yield_now().await;
    Ok(0)
}

on_every_store!(a_recovered_value_is_not_stored);
async fn a_recovered_value_is_not_stored(_: &Backend) {
    #[retryable(attempts = 2, delay = "1ms", recover = fallback)]
    #[idempotent(key = "{order}")]
    async fn charge(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let effect = Effect::failing([Busy; 2]);
    assert_eq!([charge(&effect, 1).await, charge(&effect, 1).await], [Ok(0), Ok(3)]);
}

in_paused_time!(on_refusal_answers_only_once_the_retries_are_over);
async fn on_refusal_answers_only_once_the_retries_are_over(store: &Backend) {
    #[retryable(on_refusal = |_| Ok(0))]
    #[idempotent(key = "{order}")]
    async fn charge(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let (effect, node) = (Effect::new(), store.node().without(Step::Claim));
    assert_eq!((node.run(charge(&effect, 1)).await, node.network.sent(Step::Claim), effect.runs()), (Ok(0), 3, 0));
}

in_paused_time!(after_a_timeout_the_next_attempt_gets_the_detached_bodys_result);
async fn after_a_timeout_the_next_attempt_gets_the_detached_bodys_result(_: &Backend) {
    #[retryable(timeout = "1s")]
    #[idempotent(key = "{order}", detach)]
    async fn charge(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let effect = Effect::new().lasting(ms(2500));
    assert_eq!((charge(&effect, 1).await, effect.runs()), (Ok(1), 1));
}

in_paused_time!(after_a_timeout_under_rerun_the_next_attempt_takes_over);
async fn after_a_timeout_under_rerun_the_next_attempt_takes_over(_: &Backend) {
    #[retryable(timeout = "1s")]
    #[idempotent(key = "{order}", on_interrupt = "rerun")]
    async fn charge(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let effect = Effect::new();
    let _hangs = effect.gate();
    assert_eq!((charge(&effect, 1).await, effect.successes(), effect.calls()[1].is_rerun()), (Ok(2), 1, true));
}
