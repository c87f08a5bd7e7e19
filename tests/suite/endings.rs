//! What becomes of the record, for each way in which a body can end.

use std::fmt::Debug;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::rig::*;

in_paused_time!(the_caller_waits_until_its_result_or_release_is_acknowledged);
async fn the_caller_waits_until_its_result_or_release_is_acknowledged(store: &Backend) {
    for (order, step, failures, next) in [(1, Step::Complete, None, Ok(1)), (2, Step::Release, Some(Busy), Ok(2))] {
        let (effect, start) = (Effect::failing(failures), Instant::now());
        _ = store.node().once(step, Fault::Delay(secs(1))).run(pay(&effect, order)).await;
        assert_eq!((start.elapsed(), pay_without_waiting(&effect, order).await), (secs(1), next));
    }
}

on_every_store!(a_final_error_is_stored_and_another_is_released);
async fn a_final_error_is_stored_and_another_is_released(_: &Backend) {
    #[idempotent(name = "pay", key = "{order}", final_err = Fail::if_final)]
    async fn charge(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let effect = Effect::failing([Busy, Declined]);
    assert_eq!(charge(&effect, 1).await, Err(Busy));
    assert_eq!(charge(&effect, 1).await, Err(Declined));
    let again = observed(charge(&effect, 1)).await;
    assert_eq!((again.value, again.replayed), (Err(Declined), true));
    assert_eq!(pay(&effect, 1).await, Err(Refused(WrongState)), "without `final_err` it is no success");
    assert_eq!(effect.runs(), 2);
}

on_every_store!(a_panic_interrupts_the_call_at_once);
async fn a_panic_interrupts_the_call_at_once(_: &Backend) {
    #[idempotent(name = "pay", key = "{order}", lease = "1h")]
    async fn panicking(effect: &Effect, order: u64) -> Ran {
        Ok(effect.run().await.unwrap())
    }

    let effect = Effect::failing([Busy]);
    assert!(AssertUnwindSafe(panicking(&effect, 1)).catch_unwind().await.is_err());
    assert!(Call::current().is_none());
    assert_eq!((pay(&effect, 1).await, effect.runs()), (Err(Refused(Interrupted)), 1));
}

on_every_store!(a_body_that_is_dropped_midway_interrupts_the_call_at_once);
async fn a_body_that_is_dropped_midway_interrupts_the_call_at_once(store: &Backend) {
    let effect = Effect::new();
    let first = effect.midway(pay_by(payment(1).lease(secs(3600)), &effect)).await;
    let cancel = async {
        store.journal.until(2, Decision::Waiting).await;
        drop(first);
    };
    let (one, another, ()) = join!(pay(&effect, 1), pay(&effect, 1), cancel);
    assert_eq!(([one, another], effect.runs()), ([Err(Refused(Interrupted)); 2], 1));
}

on_every_store!(an_unsure_error_interrupts_the_call_at_once);
async fn an_unsure_error_interrupts_the_call_at_once(_: &Backend) {
    #[idempotent(key = "{order}", wait = 0, unsure_err = Fail::is_unsure)]
    async fn charge(effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let effect = Effect::failing([Busy, LostReply]);
    for expected in [Busy, LostReply, Refused(Interrupted)] {
        assert_eq!(charge(&effect, 1).await, Err(expected));
    }
    assert_eq!(effect.runs(), 2);
}

on_every_store!(a_call_that_never_started_is_released);
async fn a_call_that_never_started_is_released(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().once(Step::Claim, Fault::DelayReply(PATIENCE)));
    tokio::select! {
        _ = node.run(pay(&effect, 1)) => panic!("the claim's reply is still on its way"),
        () = eventually(async || store.record(payment_id(1)).await.is_some()) => {}
    }
    node.idem.shutdown().await;
    assert_eq!(pay_without_waiting(&effect, 1).await, Ok(1));
}

in_paused_time!(a_success_that_cannot_be_recorded_is_never_released);
async fn a_success_that_cannot_be_recorded_is_never_released(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().without(Step::Complete));
    assert_eq!(node.run(pay(&effect, 1)).await, Ok(1));
    sleep(secs(60)).await;
    assert_eq!(pay_or_rerun(&effect, 1).await, Err(Refused(InProgress)));
    node.network.heal();
    assert_eq!(pay(&effect, 1).await, Ok(1));
    assert_eq!((effect.runs(), node.network.sent(Step::Release)), (1, 0));
}

in_paused_time!(a_caller_that_is_dropped_while_recording_still_records);
async fn a_caller_that_is_dropped_while_recording_still_records(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().once(Step::Complete, Fault::Silence));
    assert!(timeout(secs(1), node.run(pay(&effect, 1))).await.is_err());
    assert_eq!((pay(&effect, 1).await, effect.runs()), (Ok(1), 1));
}

on_every_store!(a_release_that_fails_goes_on_in_the_background);
async fn a_release_that_fails_goes_on_in_the_background(store: &Backend) {
    let (effect, node) = (Effect::failing([Busy]), store.node().without(Step::Release));
    assert_eq!(node.run(pay(&effect, 1)).await, Err(Busy));
    assert_eq!(pay_without_waiting(&effect, 1).await, Err(Refused(InProgress)));
    node.network.heal();
    assert_eq!(pay(&effect, 1).await, Ok(2));
}

/// Makes a call that returns `value`, and tells what its duplicate gets.
async fn duplicate_of<T>(order: u64, value: T) -> Result<(), Fail>
where
    T: Serialize + DeserializeOwned + Clone + PartialEq + Debug,
{
    assert_eq!(payment(order).run(|| async { Ok::<_, Fail>(value.clone()) }).await?.value, value);
    let duplicate = payment(order).run(|| async { Err::<T, _>(Busy) }).await?;
    assert_eq!(duplicate.value, value);
    Ok(())
}

on_every_store!(a_result_over_the_limit_is_returned_and_says_done);
async fn a_result_over_the_limit_is_returned_and_says_done(store: &Backend) {
    assert_eq!(duplicate_of(1, "x".repeat((1 << 20) - 8)).await, Ok(()));
    assert_eq!(duplicate_of(2, "x".repeat((1 << 20) + 1)).await, Err(Refused(AlreadyDone)));
    let small = store.runtime_with(|builder| builder.max_result_size(100)).await;
    assert_eq!(small.scope(duplicate_of(3, vec![1; 90])).await, Ok(()));
    assert_eq!(small.scope(duplicate_of(4, vec![1; 101])).await, Err(Refused(AlreadyDone)));
}

on_every_store!(a_result_that_will_not_encode_is_returned_and_says_done);
async fn a_result_that_will_not_encode_is_returned_and_says_done(_: &Backend) {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Chain(Option<Box<Chain>>);
    let chain = |links| (0..links).fold(Chain(None), |rest, _| Chain(Some(Box::new(rest))));

    assert_eq!(duplicate_of(1, Refused(Config)).await, Err(Refused(AlreadyDone)), "serde skips this variant");
    assert_eq!(duplicate_of(2, chain(256)).await, Ok(()));
    assert_eq!(duplicate_of(3, chain(257)).await, Err(Refused(AlreadyDone)));
}

on_every_store!(a_type_that_decodes_from_anything_is_not_replayed_from_nothing);
async fn a_type_that_decodes_from_anything_is_not_replayed_from_nothing(_: &Backend) {
    #[derive(Clone, Debug, PartialEq, Serialize)]
    struct Lenient(String);

    impl<'de> Deserialize<'de> for Lenient {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            Ok(Self(String::deserialize(deserializer).unwrap_or_default()))
        }
    }

    assert_eq!(duplicate_of(1, Lenient("x".repeat(2 << 20))).await, Err(Refused(AlreadyDone)));
}

on_every_store!(a_final_error_that_will_not_encode_is_still_a_failure);
async fn a_final_error_that_will_not_encode_is_still_a_failure(_: &Backend) {
    let effect = Effect::failing([Refused(Config)]);
    for expected in [Refused(Config), Refused(WrongState)] {
        assert_eq!(payment(1).final_err(|error: &Fail| Some(*error)).run(|| effect.run()).await, Err(expected));
    }
    assert!(matches!(payment_record(1).status().await, Ok(idem_runtime::Status::Failed(_))));
}

on_every_store!(zero_false_empty_and_none_are_results);
async fn zero_false_empty_and_none_are_results(_: &Backend) {
    duplicate_of(1, 0).await.unwrap();
    duplicate_of(2, false).await.unwrap();
    duplicate_of(3, String::new()).await.unwrap();
    duplicate_of(4, Vec::<u8>::new()).await.unwrap();
    duplicate_of(5, None::<u8>).await.unwrap();
    duplicate_of(6, ()).await.unwrap();
    duplicate_of(7, Some(None::<()>)).await.unwrap();
}
