//! An operator's `resolve` and `forget`.

use idem_runtime::{ErrorKind, RecordHandle};

use crate::rig::*;

/// Leaves the call [`pay`] interrupted, after one run.
async fn interrupt(effect: &Effect, order: u64) -> RecordHandle {
    drop(effect.midway(pay(effect, order)).await);
    Idem::current().unwrap().shutdown().await;
    payment_record(order)
}

fn kind(answer: Result<(), Error>) -> Result<(), ErrorKind> {
    answer.map_err(|error| error.kind())
}

on_every_store!(an_interrupted_charge_is_found_by_its_errors_call_id_resolved_and_replayed);
async fn an_interrupted_charge_is_found_by_its_errors_call_id_resolved_and_replayed(store: &Backend) {
    let effect = Effect::new();
    store.crash_during(&effect, async { pay_by(payment(1).lease(secs(2)), &effect).await }).await;
    let error = refusal(payment(1), &effect).await;
    assert_eq!(error.kind(), Interrupted);

    let logged = error.call_id().unwrap().to_string();
    let record = store.runtime().await.record_by_id(logged.parse().unwrap());
    assert_eq!(record.status().await.unwrap(), Status::Interrupted);
    record.resolve(&77).await.unwrap();
    assert_eq!([pay(&effect, 1).await, pay_or_rerun(&effect, 1).await], [Ok(77); 2]);
    assert_eq!(pay_by(payment(1).compare("more"), &effect).await, Err(Refused(PayloadMismatch)));
    assert_eq!((effect.runs(), store.journal.count(Decision::Resolved)), (1, 1));
}

on_every_store!(only_an_interrupted_call_is_resolved);
async fn only_an_interrupted_call_is_resolved(_: &Backend) {
    let (effect, record) = (Effect::failing([Busy]), payment_record(1));
    assert_eq!(kind(record.resolve(&7).await), Err(WrongState));
    assert_eq!((pay(&effect, 1).await, kind(record.resolve(&7).await)), (Err(Busy), Err(WrongState)));
    assert_eq!((pay(&effect, 1).await, kind(record.resolve(&7).await)), (Ok(2), Err(AlreadyDone)));
    assert_eq!((kind(record.resolve(&2).await), pay(&effect, 1).await), (Ok(()), Ok(2)));
}

on_every_store!(both_refuse_a_live_lease);
async fn both_refuse_a_live_lease(store: &Backend) {
    let (effect, record) = (Effect::new(), store.runtime().await.record_by_id(payment_id(1)));
    let running = effect.midway(pay(&effect, 1)).await;
    assert_eq!([record.resolve(&7).await, record.forget().await].map(kind), [Err(InProgress); 2]);
    assert_eq!([running.finish().await, pay(&effect, 1).await], [Ok(1); 2]);
}

on_every_store!(forgetting_frees_an_interrupted_or_finished_key_for_any_payload);
async fn forgetting_frees_an_interrupted_or_finished_key_for_any_payload(store: &Backend) {
    let effect = Effect::new();
    payment_record(1).forget().await.unwrap();
    assert_eq!(store.record(payment_id(1)).await, None);
    let record = interrupt(&effect, 1).await;
    record.forget().await.unwrap();
    assert_eq!((pay(&effect, 1).await, effect.calls()[1].is_rerun()), (Ok(2), false));
    assert_eq!([record.forget().await, record.forget().await].map(kind), [Ok(()); 2]);
    assert_eq!(pay_by(payment(1).compare("more"), &effect).await, Ok(3));
    assert_eq!(store.journal.count(Decision::Forgotten), 2);
}

on_every_store!(an_interrupted_token_is_resolved_or_freed_and_a_forged_one_is_neither);
async fn an_interrupted_token_is_resolved_or_freed_and_a_forged_one_is_neither(_: &Backend) {
    let (effect, idem, tokens) = (Effect::new(), Idem::current().unwrap(), [issue().await, issue().await]);
    for token in &tokens {
        drop(effect.midway(submit(&effect, token)).await);
    }
    idem.shutdown().await;
    idem.token_record((), &tokens[0]).resolve(&77).await.unwrap();
    idem.token_record((), &tokens[1]).forget().await.unwrap();
    idem.token_record((), "forged").forget().await.unwrap();
    for (token, expected) in [(&*tokens[0], Ok(77)), (&tokens[1], Ok(3)), ("forged", Err(Refused(InvalidToken)))] {
        assert_eq!([submit(&effect, token).await, submit(&effect, token).await], [expected; 2]);
    }
}

on_every_store!(both_are_safe_to_send_twice_and_to_repeat_after_a_lost_reply);
async fn both_are_safe_to_send_twice_and_to_repeat_after_a_lost_reply(store: &Backend) {
    for (order, fault, first) in [(1, Fault::Resend, Ok(())), (2, Fault::LoseReply, Err(Store))] {
        let (effect, node) = (Effect::new(), store.node().once(Step::Resolve, fault).once(Step::Forget, fault));
        let record = node.idem.record_by_id(interrupt(&effect, order).await.id().unwrap());
        assert_eq!([record.resolve(&77).await, record.resolve(&77).await].map(kind), [first, Ok(())]);
        assert_eq!(pay(&effect, order).await, Ok(77));
        assert_eq!([record.forget().await, record.forget().await].map(kind), [first, Ok(())]);
        assert_eq!(pay(&effect, order).await, Ok(2));
    }
}

in_paused_time!(a_late_copy_does_not_touch_the_next_holders_record);
async fn a_late_copy_does_not_touch_the_next_holders_record(store: &Backend) {
    let echo = Fault::Echo(secs(1));
    let (effect, node) = (Effect::new(), store.node().once(Step::Resolve, echo).once(Step::Forget, echo));
    let record = node.idem.record_by_id(interrupt(&effect, 1).await.id().unwrap());
    assert_eq!([record.resolve(&77).await, record.forget().await].map(kind), [Ok(()); 2]);
    assert_eq!(pay(&effect, 1).await, Ok(2));
    sleep(secs(2)).await;
    assert_eq!(pay(&effect, 1).await, Ok(2));
}

in_paused_time!(an_operator_who_is_overtaken_is_answered_for_the_record_as_it_is_now);
async fn an_operator_who_is_overtaken_is_answered_for_the_record_as_it_is_now(store: &Backend) {
    let overtaken = async |order, rival: &dyn Fn(u64) -> futures_util::future::LocalBoxFuture<'static, ()>| {
        let (node, id) = (store.node(), interrupt(&Effect::new(), order).await.id().unwrap());
        node.network.inject(|step| (step != Step::Read).then_some(Fault::Delay(secs(1))));
        let record = node.idem.record_by_id(id);
        let (resolved, forgotten, ()) = join!(biased; record.resolve(&77), record.forget(), rival(order));
        [resolved, forgotten].map(kind)
    };
    let resolve = |order| Box::pin(async move { payment_record(order).resolve(&77).await.unwrap() }) as _;
    let forget = |order| Box::pin(async move { payment_record(order).forget().await.unwrap() }) as _;
    let rerun = |order| Box::pin(async move { _ = pay_or_rerun(&Effect::new().lasting(secs(2)), order).await }) as _;
    assert_eq!(overtaken(1, &resolve).await, [Ok(()), Err(WrongState)]);
    assert_eq!(overtaken(2, &forget).await, [Err(WrongState), Ok(())]);
    assert_eq!(overtaken(3, &rerun).await, [Err(InProgress); 2]);
}

in_paused_time!(a_late_holder_does_not_undo_what_the_operator_did);
async fn a_late_holder_does_not_undo_what_the_operator_did(store: &Backend) {
    let (effect, cut_off) = (Effect::new(), store.node().without(Step::Renew));
    let resolved = effect.midway(cut_off.run(pay(&effect, 1))).await;
    let forgotten = effect.midway(cut_off.run(pay(&effect, 2))).await;
    sleep(secs(10)).await;
    assert_eq!([payment_record(1).resolve(&77).await, payment_record(2).forget().await].map(kind), [Ok(()); 2]);
    assert_eq!([resolved.finish().await, forgotten.finish().await], [Ok(1), Ok(2)]);
    assert_eq!([pay(&effect, 1).await, pay(&effect, 2).await], [Ok(77), Ok(3)]);
}

in_paused_time!(a_resolved_result_is_replayed_for_the_ttl);
async fn a_resolved_result_is_replayed_for_the_ttl(_: &Backend) {
    let effect = Effect::new();
    let record = interrupt(&effect, 1).await;
    advance(secs(3600)).await;
    record.resolve(&77).await.unwrap();
    advance(secs(86_399)).await;
    assert_eq!(pay(&effect, 1).await, Ok(77));
    advance(secs(1)).await;
    assert_eq!(pay(&effect, 1).await, Ok(2));
}

in_paused_time!(a_result_that_does_not_fit_never_lets_the_body_run);
async fn a_result_that_does_not_fit_never_lets_the_body_run(_: &Backend) {
    let effect = Effect::new();
    let record = interrupt(&effect, 1).await;
    assert_eq!(kind(record.resolve(&"x".repeat(2 << 20)).await), Err(Config));
    assert_eq!(pay(&effect, 1).await, Err(Refused(Interrupted)));
    record.resolve("of another type").await.unwrap();
    assert_eq!((pay(&effect, 1).await, effect.runs()), (Err(Refused(AlreadyDone)), 1));
}
