//! `Call::current` and `observed`.

use std::collections::HashSet;

use idem_runtime::CallId;

use crate::rig::*;

#[retryable(delay = "1ms")]
async fn send(effect: &Effect) -> Ran {
    effect.run().await
}

#[retryable]
async fn log(effect: &Effect) -> Ran {
    effect.run().await
}

fn distinct(ids: &[CallId]) -> usize {
    ids.iter().collect::<HashSet<_>>().len()
}

in_paused_time!(a_call_is_current_only_inside_its_own_body);
async fn a_call_is_current_only_inside_its_own_body(_: &Backend) {
    let effect = Effect::new().lasting(secs(1));
    let body = || async {
        pay(&effect, 9).await?;
        assert!(tokio::spawn(async { Call::current() }).await.unwrap().is_none());
        Ok::<_, Fail>(Call::current().unwrap().id())
    };
    let beside = async {
        sleep(ms(500)).await;
        Call::current()
    };
    let (one, two, beside) = join!(payment(1).run(body), payment(2).run(body), beside);
    assert_eq!([one.unwrap().value, two.unwrap().value, effect.ids()[0]], [1, 2, 9].map(payment_id));
    assert!(beside.is_none() && Call::current().is_none());
}

#[tokio::test(start_paused = true)]
async fn without_a_key_the_id_is_random_and_fixed_across_attempts() {
    let effect = Effect::failing([Busy; 2]);
    assert_eq!([send(&effect).await, send(&effect).await], [Ok(3), Ok(4)]);
    assert_eq!((distinct(&effect.ids()[..3]), distinct(&effect.ids())), (1, 2));
    assert_eq!(effect.calls().iter().map(Call::attempt).collect::<Vec<_>>(), [1, 2, 3, 1]);
    assert!(effect.calls().iter().all(|call| !call.is_rerun() && !call.lease_lost()));
}

on_every_store!(inner_calls_get_the_same_ids_in_every_run_of_the_enclosing_one);
async fn inner_calls_get_the_same_ids_in_every_run_of_the_enclosing_one(store: &Backend) {
    #[retryable(attempts = 2, delay = "1ms")]
    #[idempotent(key = "{order}", detach)]
    async fn checkout(sent: &Effect, outcome: &Effect, order: u64) -> Ran {
        // How often another function was called makes no difference.
        for _ in 0..outcome.runs() {
            log(&Effect::new()).await?;
        }
        send(sent).await?;
        send(sent).await?;
        outcome.run().await
    }

    let (sent, outcome) = (Effect::new(), Effect::failing([Busy; 2]));
    assert_eq!(checkout(&sent, &outcome, 1).await, Err(Busy));
    assert_eq!(store.runtime().await.scope(checkout(&sent, &outcome, 1)).await, Ok(3));
    assert_eq!(sent.ids(), sent.ids()[..2].repeat(3));
    assert_eq!(checkout(&sent, &outcome, 2).await, Ok(4));
    assert_eq!(distinct(&[sent.ids(), outcome.ids()].concat()), 6);
}

#[tokio::test(start_paused = true)]
async fn ids_derive_through_calls_that_have_no_key() {
    #[retryable]
    async fn outer(sent: &Effect, outcome: &Effect) -> Ran {
        send(sent).await?;
        log(sent).await?;
        outcome.run().await
    }

    let sent = Effect::new();
    assert_eq!(outer(&sent, &Effect::failing([Busy])).await, Ok(2));
    assert_eq!((sent.ids(), distinct(&sent.ids())), (sent.ids()[..2].repeat(2), 2));
}

in_paused_time!(the_lease_counts_as_lost_while_the_store_does_not_confirm_it);
async fn the_lease_counts_as_lost_while_the_store_does_not_confirm_it(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().without(Step::Renew));
    let running = effect.midway(node.run(pay(&effect, 1))).await;
    let call = effect.calls().remove(0);
    sleep(ms(9_999)).await;
    assert!(!call.lease_lost());
    sleep(ms(1)).await;
    assert!(call.lease_lost());
    node.network.heal();
    sleep(secs(4)).await;
    assert!(!call.lease_lost());
    assert_eq!((running.finish().await, call.lease_lost()), (Ok(1), true));
}

on_every_store!(observed_tells_a_replay_from_a_run_and_a_refusal);
async fn observed_tells_a_replay_from_a_run_and_a_refusal(_: &Backend) {
    let effect = Effect::new();
    for replayed in [false, true] {
        assert_eq!(observed(pay(&effect, 1)).await.replayed, replayed);
        assert_eq!(observed(observed(pay_detached(&effect, 2))).await.replayed, replayed);
        // The inner call is always a replay.
        assert_eq!(observed(payment(3).run(|| pay(&effect, 1))).await.replayed, replayed);
    }
    assert!(!observed(pay_by(payment(1).compare("more"), &effect)).await.replayed);
    let (old, new) = join!(observed(pay(&effect, 1)), observed(pay(&effect, 4)));
    assert_eq!((old.replayed, new.replayed), (true, false));
}

in_paused_time!(observed_does_not_take_an_inner_replay_for_a_call_that_timed_out);
async fn observed_does_not_take_an_inner_replay_for_a_call_that_timed_out(_: &Backend) {
    #[retryable(attempts = 1, timeout = "1s")]
    #[idempotent(key = "{order}", on_interrupt = "rerun")]
    async fn checkout(effect: &Effect, order: u64) -> Ran {
        pay(effect, order).await?;
        std::future::pending().await
    }

    let effect = Effect::new();
    pay(&effect, 1).await.unwrap();
    let outcome = observed(checkout(&effect, 1)).await;
    assert_eq!((outcome.value, outcome.replayed), (Err(Refused(TimedOut)), false));
}

#[test]
fn a_call_id_survives_text_and_serde() {
    let id = CallId::from_bytes(std::array::from_fn(|index| index.try_into().unwrap()));
    assert_eq!(id.to_string(), "000102030405060708090a0b0c0d0e0f");
    assert_eq!(id.to_string().parse(), Ok(id));
    assert_eq!(serde_json::from_value::<CallId>(serde_json::to_value(id).unwrap()).unwrap(), id);
    for text in ["", "00", &"g".repeat(32), &"\u{e9}".repeat(16), &"0".repeat(34)] {
        assert!(text.parse::<CallId>().is_err());
    }
}
