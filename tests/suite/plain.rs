//! The calls that need no attribute.

use idem_runtime::{Failure, Key, Outcome, Retry};

use crate::rig::*;

on_every_store!(a_plain_call_shares_its_records_with_the_attribute_and_tells_a_replay);
async fn a_plain_call_shares_its_records_with_the_attribute_and_tells_a_replay(_: &Backend) {
    let effect = Effect::new();
    assert_eq!(payment(1).run(|| effect.run()).await, Ok(Outcome { value: 1, replayed: false }));
    assert_eq!([pay(&effect, 1).await, pay(&effect, 2).await], [Ok(1), Ok(2)]);
    assert_eq!(payment(2).forever().run(|| effect.run()).await, Ok(Outcome { value: 2, replayed: true }));
}

on_every_store!(try_run_tells_the_kinds_of_failure_apart);
async fn try_run_tells_the_kinds_of_failure_apart(_: &Backend) {
    let effect = Effect::failing([Busy, Declined, LostReply]);
    let call = |order| payment(order).final_err(Fail::if_final).unsure_err(Fail::is_unsure).try_run(|| effect.run());
    assert!(matches!(call(1).await, Err(Failure::Body(Busy))));
    assert!(matches!(call(1).await, Err(Failure::Final(Declined))));
    assert!(matches!(call(1).await, Err(Failure::Final(Declined))));
    assert!(matches!(call(2).await, Err(Failure::Unsure(LostReply))));
    assert!(matches!(call(2).await, Err(Failure::Refused(error)) if error.kind() == Interrupted));
}

on_every_store!(a_plain_call_can_do_without_its_key);
async fn a_plain_call_can_do_without_its_key(_: &Backend) {
    let (effect, plan) = (Effect::new(), Idem::current().unwrap().call("post", Key::new().part(&None::<u8>)));
    assert_eq!(pay_by(plan.clone(), &effect).await, Err(Refused(MissingKey)));
    for run in [1, 2] {
        assert_eq!(pay_by(plan.clone().run_on_missing_key(), &effect).await, Ok(run));
    }
}

on_every_store!(a_plain_call_can_be_detached);
async fn a_plain_call_can_be_detached(_: &Backend) {
    let effect = Effect::new();
    let owned = effect.clone();
    drop(effect.midway(payment(1).run_detached(|| async move { owned.run().await })).await);
    assert_eq!((pay(&effect, 1).await, effect.runs()), (Ok(1), 1));
}

on_every_store!(a_retried_plan_runs_on_any_task_under_one_id);
async fn a_retried_plan_runs_on_any_task_under_one_id(_: &Backend) {
    let effect = Effect::failing([Busy, Busy, Declined]);
    let call = || {
        let retry = Retry::new().attempts(9).delay(ms(1)).when(|error: &Fail| *error == Busy);
        let (effect, plan) = (effect.clone(), payment(1).retry(retry));
        tokio::spawn(async move { plan.run(|| effect.run()).await })
    };
    assert_eq!(call().await.unwrap(), Err(Declined));
    assert_eq!(call().await.unwrap(), Ok(Outcome { value: 4, replayed: false }));
    assert_eq!(effect.ids(), [payment_id(1); 4]);
}

in_paused_time!(a_retried_plans_timeout_needs_a_detached_body_or_rerun);
async fn a_retried_plans_timeout_needs_a_detached_body_or_rerun(_: &Backend) {
    let effect = Effect::new().lasting(ms(1500));
    let timed = |plan: idem_runtime::Plan| plan.retry(Retry::new()).timeout(secs(1));
    assert_eq!((timed(payment(1)).run(|| effect.run()).await, effect.runs()), (Err(Refused(Config)), 0));

    let owned = effect.clone();
    let detached = timed(payment(1)).run_detached(|| async move { owned.run().await }).await;
    assert_eq!((detached, effect.runs()), (Ok(Outcome { value: 1, replayed: true }), 1));

    let rerun = timed(payment(2).rerun_on_interrupt()).run(|| effect.run()).await;
    assert_eq!((rerun, effect.runs()), (Err(Refused(TimedOut)), 4));
}

#[tokio::test(start_paused = true)]
async fn a_plain_retry_follows_hints_and_timeouts() {
    let effect = Effect::failing([Busy]);
    let _hangs = effect.gate();
    let hinted = Retry::new().jitter(false).retry_after(|_: &Fail| Some(secs(5)));
    assert_eq!(hinted.run_timed("fetch", secs(1), || effect.run()).await, Ok(2));
    assert_eq!(effect.gaps(), [1100]);

    let effect = Effect::failing([Busy]);
    assert_eq!((hinted.run("fetch", || effect.run()).await, effect.gaps()), (Ok(2), vec![5000]));
}
