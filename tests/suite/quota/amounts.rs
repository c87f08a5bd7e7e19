//! `limit` and `cost`, at their edges too.

use idem_runtime::testing::TestClock;

use super::*;

on_every_store!(a_call_takes_its_whole_cost_or_nothing);
async fn a_call_takes_its_whole_cost_or_nothing(_: &Backend) {
    for (cost, granted, remaining) in [(3, true, 2), (3, false, 2), (2, true, 0), (1, false, 0)] {
        assert_eq!(grants(&prizes(5).cost(cost)).await, granted);
        let left = prizes(5).left().await.unwrap();
        assert_eq!((left.used, left.remaining, left.resets_in), (5 - remaining, remaining, None));
    }
}

on_every_store!(a_cost_of_zero_is_granted_without_asking_the_store);
async fn a_cost_of_zero_is_granted_without_asking_the_store(store: &Backend) {
    let (node, effect) = (store.node(), Effect::failing([Busy]));
    let free = node.idem.quota("prizes", 0).cost(0);
    assert_eq!([free.clone().run(|| effect.run()).await, free.run(|| effect.run()).await], [Err(Busy), Ok(2)]);
    assert_eq!([Step::Take, Step::GiveBack].map(|step| node.network.sent(step)), [0, 0]);
}

on_every_store!(no_cost_wraps_round_or_gives_units_back);
async fn no_cost_wraps_round_or_gives_units_back(_: &Backend) {
    assert!(grants(&prizes(5)).await);
    for cost in [1 << 52, 1 << 63, u64::MAX.into(), 1 << 64, u128::MAX] {
        assert!(!grants(&prizes(5).cost(cost)).await && !grants(&prizes(u128::MAX).cost(cost)).await, "{cost}");
    }
    for cost in [-1, i128::MIN] {
        assert_eq!(take(&prizes(5).cost(cost)).await.unwrap_err().kind(), Config);
    }
    assert_eq!(prizes_used().await, 1);
}

on_every_store!(a_limit_of_zero_or_less_grants_nothing);
async fn a_limit_of_zero_or_less_grants_nothing(_: &Backend) {
    for limit in [0, -1, i128::MIN] {
        assert!(!grants(&prizes(limit)).await);
        assert_eq!(prizes(limit).left().await.unwrap().remaining, 0);
    }
}

on_every_store!(a_limit_that_changes_in_mid_window_counts_what_is_taken);
async fn a_limit_that_changes_in_mid_window_counts_what_is_taken(_: &Backend) {
    let effect = Effect::failing([Busy]);
    assert!(grants(&prizes(5).cost(3)).await);
    let running = effect.midway(prizes(5).run(|| effect.run())).await;
    let left = prizes(2).left().await.unwrap();
    assert_eq!((left.used, left.remaining, grants(&prizes(2)).await), (4, 0, false));
    assert_eq!((running.finish().await, grants(&prizes(2)).await), (Err(Busy), false));
    assert_eq!([grants(&prizes(4)).await, grants(&prizes(4)).await], [true, false]);
}

in_paused_time!(a_refusal_names_its_quota_and_says_what_to_do);
async fn a_refusal_names_its_quota_and_says_what_to_do(_: &Backend) {
    let daily = prizes(2).per(Duration::from_hours(24));
    let advice = async |quota: &Quota, cost: u8| {
        let error = take(&quota.clone().cost(cost)).await.unwrap_err();
        assert_eq!((error.kind(), error.quota(), error.is_retryable()), (QuotaExceeded, Some("prizes"), false));
        error.to_string()
    };
    assert!(grants(&daily).await && grants(&prizes(2).cost(2)).await);
    assert_eq!(advice(&daily, 3).await, "quota `prizes`: 1 of 2 units are left; ask for less");
    assert!(advice(&daily, 2).await.ends_with("ask for less, or wait until it resets"));
    assert!(grants(&daily).await);
    assert!(advice(&daily, 1).await.ends_with("0 of 2 units are left; wait until it resets"));
    assert!(advice(&prizes(2), 1).await.ends_with("no more can be had"));
}

in_paused_time!(a_quota_that_cannot_work_refuses_and_tells_the_observer);
async fn a_quota_that_cannot_work_refuses_and_tells_the_observer(store: &Backend) {
    let (effect, nobody, blank) = (Effect::new(), None::<u64>, "");
    for (quota, kind) in [
        (Idem::current().unwrap().quota("", 1), Config),
        (prizes(1).per(Duration::ZERO), Config),
        (prizes(1).per(Duration::MAX), Config),
        (prizes(1).per(secs(60)).utc_offset(86_400), Config),
        (prizes(1).per(secs(60)).utc_offset(i32::MIN), Config),
        (prizes(1).key(key!("{nobody}")), MissingKey),
        (prizes(1).key(key!("{blank}")), MissingKey),
    ] {
        assert_eq!(quota.left().await.unwrap_err().kind(), kind);
        assert_eq!(prizes(1).and(quota).run(|| effect.run()).await, Err(Refused(kind)));
        assert_eq!(store.journal.take_decisions(), [Decision::Refused(kind)]);
    }
    assert_eq!((effect.runs(), prizes_used().await), (0, 0));
}

#[tokio::test]
async fn with_no_runtime_nothing_is_granted() {
    assert_eq!(win(&Effect::new()).await, Err(Refused(NotInstalled)));
}

#[tokio::test(start_paused = true)]
async fn beyond_the_ledger_a_quota_takes_the_same_room_whatever_its_limit() {
    let room_for = async |limit: u32| {
        let clock = TestClock::new();
        let store = clock.store();
        let quota = clock.builder().store(store.clone()).quota("prizes", limit);
        for number in 0..2 * limit {
            assert_eq!(grants(&quota).await, number < limit);
        }
        advance(secs(300)).await;
        sleep(secs(10)).await;
        store.used()
    };
    assert_eq!(room_for(1).await, room_for(1000).await);
}
