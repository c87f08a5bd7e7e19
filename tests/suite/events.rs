//! What the observer and `tracing` are told.

use idem_runtime::Decision::{
    Abandoned, Claimed, Completed, Deferred, GaveUp, Issued, LeaseLost, Released, Replayed, ResultDropped, Retrying,
    TookOver, Unprotected, Unrecorded, Waiting,
};
use idem_runtime::{Key, Retry};

use crate::rig::*;

on_every_store!(each_decision_reaches_the_observer_with_the_name_and_call_id);
async fn each_decision_reaches_the_observer_with_the_name_and_call_id(store: &Backend) {
    let effect = Effect::failing([Busy]);
    _ = pay(&effect, 1).await;
    drop(effect.midway(pay(&effect, 1)).await);
    Idem::current().unwrap().shutdown().await;
    _ = pay(&effect, 1).await;
    _ = pay_or_rerun(&effect, 1).await;
    _ = pay(&effect, 1).await;

    let events = store.journal.take();
    assert!(events.iter().all(|event| (event.name, event.call_id) == ("pay", Some(payment_id(1)))));
    let decisions: Vec<_> = events.iter().map(|event| event.decision).collect();
    let refused = Decision::Refused(Interrupted);
    assert_eq!(decisions, [Claimed, Released, Claimed, Abandoned, refused, TookOver, Completed, Replayed]);
}

in_paused_time!(waits_retries_tokens_and_unprotected_calls_are_reported);
async fn waits_retries_tokens_and_unprotected_calls_are_reported(store: &Backend) {
    let effect = Effect::new().lasting(secs(1));
    _ = join!(pay(&effect, 1), pay(&effect, 1));
    assert_eq!(store.journal.take_decisions(), [Claimed, Waiting, Completed, Replayed]);

    _ = Retry::new().attempts(2).jitter(false).run("fetch", || async { Err::<(), _>(Busy) }).await;
    assert_eq!(store.journal.take_decisions(), [Retrying { attempt: 1, delay: ms(100) }, GaveUp { attempt: 2 }]);

    issue().await;
    _ = pay_by(Idem::current().unwrap().call("post", Key::new().part(&None::<u8>)).run_on_missing_key(), &effect).await;
    assert_eq!(store.journal.take_decisions(), [Issued, Unprotected]);
}

in_paused_time!(trouble_with_a_record_is_reported);
async fn trouble_with_a_record_is_reported(store: &Backend) {
    let (effect, tiny) = (Effect::new(), store.runtime_with(|builder| builder.max_result_size(0)).await);
    _ = tiny.scope(pay(&effect, 1)).await;
    assert_eq!(store.journal.take_decisions(), [Claimed, ResultDropped, Completed]);

    let node = store.node().without(Step::Complete);
    _ = node.run(async { pay_by(payment(2).ttl(secs(1)), &effect).await }).await;
    node.idem.shutdown().await;
    assert_eq!(store.journal.take_decisions(), [Claimed, Deferred, Unrecorded]);
}

in_paused_time!(a_lost_lease_is_reported_once);
async fn a_lost_lease_is_reported_once(store: &Backend) {
    // The holder learns of it from its completion, or before that from a renewal.
    for (order, renews) in [(1, false), (2, true)] {
        let (effect, node) = (Effect::new(), store.node().without(Step::Renew));
        let late = effect.midway(node.run(pay(&effect, order))).await;
        sleep(secs(11)).await;
        _ = pay_or_rerun(&effect, order).await;
        if renews {
            node.network.heal();
        }
        sleep(secs(11)).await;
        _ = late.finish().await;
        assert_eq!(store.journal.take_decisions(), [Claimed, TookOver, Completed, LeaseLost]);
    }
}

#[tokio::test]
async fn tracing_names_each_call_and_nothing_shows_a_key_token_or_payload() {
    #[retryable(delay = "1ms")]
    #[idempotent(name = "cards.save", key = "{user}:{token}", strategy = "token")]
    async fn save(effect: &Effect, user: &str, token: &str, card: &str) -> Result<String, Error> {
        effect.run().await.map(|_| "secret result".into()).map_err(|_| Store.into())
    }

    alone(async {
        let log = tempfile::NamedTempFile::new().unwrap();
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(log.reopen().unwrap()).init();
        let (effect, idem) = (Effect::failing([Busy]), Idem::memory());
        let token = idem.issue_token("secret user").await.unwrap().to_string();
        idem.scope(save(&effect, "secret user", &token, "secret card")).await.unwrap();
        let error = idem.scope(save(&effect, "secret user", &token, "secret other card")).await.unwrap_err();

        let log = std::fs::read_to_string(log).unwrap();
        let call = format!("idem: name=\"cards.save\" call_id={}", effect.ids()[0]);
        for decision in ["Claimed", "Released", "Retrying", "Completed", "Refused(PayloadMismatch)"] {
            assert!(log.contains(&format!("{call} decision={decision}")), "no {decision} in {log}");
        }
        let plan = idem.call("cards.save", key!("{token}")).compare("secret card");
        let shown = format!("{log} {error} {error:?} {plan:?} {:?} {:?}", key!("{token}"), effect.calls());
        assert!(!shown.contains("secret") && !shown.contains(&token), "{shown}");
    })
    .await;
}
