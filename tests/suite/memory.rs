//! The memory store's room.

use idem_runtime::store::MemoryStore;
use idem_runtime::testing::TestClock;

use crate::rig::*;

/// Pays orders from 0 on until the store refuses one, and tells how many it took.
async fn fill(effect: &Effect) -> u64 {
    for order in 0..10_000 {
        if let Err(error) = pay_by(payment(order).ttl(secs(60)), effect).await {
            assert_eq!(error, Refused(Store));
            return order;
        }
    }
    panic!("the store has no limit");
}

#[tokio::test(start_paused = true)]
async fn a_full_store_refuses_new_keys_and_evicts_nothing() {
    let (effect, idem) = (Effect::new(), TestClock::new().builder().memory_limit(20_000).memory());
    idem.scope(async {
        let running = effect.midway(pay(&effect, u64::MAX)).await;
        let (taken, runs) = (fill(&effect).await, effect.runs());
        assert!(taken > 50);
        assert!(refusal(payment(taken), &effect).await.to_string().contains("memory_limit"));
        assert_eq!(idem.issue_token(()).await.unwrap_err().kind(), Store);

        assert_eq!((running.finish().await, pay(&effect, u64::MAX).await), (Ok(1), Ok(1)));
        assert_eq!((fill(&effect).await, effect.runs()), (taken, runs), "every key still replays");
        sleep(secs(62)).await;
        assert_eq!(pay(&effect, taken).await, Ok(runs + 1), "expired records make room");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn records_that_are_never_asked_for_again_are_freed() {
    let (clock, effect) = (TestClock::new(), Effect::failing([Busy; 100]));
    let store = clock.store();
    let traffic = async {
        for order in 0..300 {
            _ = pay_by(payment(order).ttl(secs(60)), &effect).await;
            issue().await;
        }
    };
    clock.builder().store(store.clone()).scope(traffic).await;
    assert!(store.used() > 0);
    advance(secs(3600)).await;
    sleep(secs(2)).await;
    assert_eq!(store.used(), 0);
}

#[tokio::test]
async fn records_are_freed_in_real_time_too() {
    let store = MemoryStore::default();
    let idem = Idem::builder().store(store.clone());
    pay_by(idem.call("pay", key!("order")).ttl(ms(1)), &Effect::new()).await.unwrap();
    eventually(async || store.used() == 0).await;
}

/// Enough keys and time for every shard to grow, expire and compact many times.
#[tokio::test(start_paused = true)]
async fn a_busy_store_replays_just_what_has_not_expired() {
    let (idem, mut random) = (TestClock::new().builder().memory(), fastrand::Rng::with_seed(7));
    let mut model = std::collections::HashMap::new();
    for second in 0..60 {
        for _ in 0..1000 {
            let (order, ttl) = (random.u32(..8000), random.u64(1..30));
            let fresh = "x".repeat(random.usize(..300));
            let call = idem.call("pay", key!("{order}")).ttl(secs(ttl));
            let outcome = call.run(|| async { Ok::<_, Fail>(fresh.clone()) }).await.unwrap();
            let live = model.get(&order).filter(|(_, expires)| *expires > second);
            assert_eq!((outcome.replayed, &outcome.value), (live.is_some(), live.map_or(&fresh, |(value, _)| value)));
            if live.is_none() {
                model.insert(order, (fresh, second + ttl));
            }
        }
        sleep(secs(1)).await;
    }
}
