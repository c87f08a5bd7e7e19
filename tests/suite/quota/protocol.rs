//! Takes and give-backs that are lost, delayed, reordered or sent twice.

use super::*;

on_every_store!(takes_and_give_backs_are_safe_to_send_twice);
async fn takes_and_give_backs_are_safe_to_send_twice(store: &Backend) {
    let (effect, node) = (Effect::failing([Busy]), store.node());
    node.network.inject(|_| Some(Fault::Resend));
    assert_eq!(node.run(win(&Effect::new())).await, Ok(1));
    for (expected, used) in [(Err(Busy), 1), (Ok(2), 2), (Err(Refused(QuotaExceeded)), 2)] {
        assert_eq!((node.run(win(&effect)).await, prizes_used().await), (expected, used));
    }
}

on_every_store!(a_take_that_fails_runs_no_body_and_leaves_nothing_behind);
async fn a_take_that_fails_runs_no_body_and_leaves_nothing_behind(store: &Backend) {
    let effect = Effect::new();
    assert_eq!(win(&effect).await, Ok(1));
    for fault in [Fault::Refuse, Fault::LoseRequest, Fault::LoseReply] {
        let node = store.node().once(Step::Take, fault).once(Step::GiveBack, Fault::LoseRequest);
        assert_eq!(node.run(win_once(&effect, 1)).await, Err(Refused(Store)));
        node.idem.shutdown().await;
        assert_eq!(
            (prizes_used().await, payment_record(1).status().await.unwrap()),
            (1, Status::Released),
            "{fault:?}"
        );
    }
    assert_eq!(effect.runs(), 1);
}

in_paused_time!(a_take_that_times_out_is_given_back_whichever_arrives_first);
async fn a_take_that_times_out_is_given_back_whichever_arrives_first(store: &Backend) {
    for fault in [Fault::DelayReply(secs(5)), Fault::Delay(secs(299))] {
        assert_eq!(store.node().once(Step::Take, fault).run(win(&Effect::new())).await, Err(Refused(Store)));
        sleep(secs(300)).await;
        assert_eq!(prizes_used().await, 0, "{fault:?}");
    }
}

in_paused_time!(a_late_copy_of_a_take_takes_nothing);
async fn a_late_copy_of_a_take_takes_nothing(store: &Backend) {
    for (effect, used) in [(Effect::failing([Busy]), 0), (Effect::new(), 1)] {
        _ = store.node().once(Step::Take, Fault::Echo(secs(299))).run(win(&effect)).await;
        sleep(secs(300)).await;
        assert_eq!(prizes_used().await, used);
    }
}

in_paused_time!(a_failed_take_gives_back_the_quotas_before_it);
async fn a_failed_take_gives_back_the_quotas_before_it(store: &Backend) {
    let node = store.node().once(Step::Take, Fault::Delay(ms(1))).once(Step::Take, Fault::LoseReply);
    assert_eq!(node.run(win_as(&Effect::new(), 1)).await, Err(Refused(Store)));
    node.idem.shutdown().await;
    assert_eq!((turns_used(1).await, prizes_used().await), (0, 0));
}

in_paused_time!(a_call_that_is_dropped_during_a_take_has_not_started);
async fn a_call_that_is_dropped_during_a_take_has_not_started(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().once(Step::Take, Fault::DelayReply(secs(2))));
    assert!(timeout(secs(1), node.run(win_once(&effect, 1))).await.is_err());
    node.idem.shutdown().await;
    assert_eq!((prizes_used().await, win_once(&effect, 1).await), (0, Ok(1)));
}

in_paused_time!(a_take_that_outlasts_the_lease_starts_no_body);
async fn a_take_that_outlasts_the_lease_starts_no_body(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().without(Step::Renew).once(Step::Take, Fault::Delay(secs(2))));
    let call = async { pay_by(payment(1).lease(secs(1)).quota(prizes(1)), &effect).await };
    assert_eq!((node.run(call).await, effect.runs(), prizes_used().await), (Err(Refused(Store)), 0, 0));
}

in_paused_time!(a_refund_is_acknowledged_before_the_key_is_freed_and_the_call_returns);
async fn a_refund_is_acknowledged_before_the_key_is_freed_and_the_call_returns(store: &Backend) {
    let (effect, node) = (Effect::failing([Busy]), store.node().once(Step::GiveBack, Fault::Delay(secs(2))));
    assert!(grants(&prizes(2)).await);
    let first = effect.midway(node.run(win_once(&effect, 1))).await;
    assert_eq!(join!(first.finish(), win_once(&effect, 1)), (Err(Busy), Ok(2)));
}

in_paused_time!(a_refund_that_fails_or_loses_its_caller_goes_on_in_the_background);
async fn a_refund_that_fails_or_loses_its_caller_goes_on_in_the_background(store: &Backend) {
    assert!(grants(&prizes(2)).await);
    for fault in [Fault::Refuse, Fault::LoseRequest, Fault::LoseReply, Fault::Silence] {
        let node = store.node().once(Step::GiveBack, fault).once(Step::GiveBack, fault);
        _ = timeout(secs(1), node.run(win(&Effect::failing([Busy])))).await;
        node.idem.shutdown().await;
        assert_eq!((prizes_used().await, node.network.sent(Step::GiveBack)), (1, 3), "{fault:?}");
    }
}

in_paused_time!(a_body_that_outlasts_the_ledger_is_still_refunded);
async fn a_body_that_outlasts_the_ledger_is_still_refunded(_: &Backend) {
    assert_eq!((win(&Effect::failing([Busy]).lasting(secs(400))).await, prizes_used().await), (Err(Busy), 0));
}

in_paused_time!(the_last_try_of_a_refund_does_not_outlive_the_marker_of_the_first);
async fn the_last_try_of_a_refund_does_not_outlive_the_marker_of_the_first(store: &Backend) {
    let (start, node) = (Instant::now(), store.node().once(Step::GiveBack, Fault::DelayReply(secs(5))));
    node.network.inject(move |step| {
        let fault = if start.elapsed() <= secs(301) { Fault::LoseRequest } else { Fault::Delay(ms(299_999)) };
        (step == Step::GiveBack).then_some(fault)
    });
    assert!(grants(&prizes(2)).await);
    assert_eq!(node.run(win(&Effect::failing([Busy]))).await, Err(Busy));
    sleep(secs(660)).await;
    assert_eq!((prizes_used().await, store.journal.count(Decision::Unrecorded)), (1, 1));
}
