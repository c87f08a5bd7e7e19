//! The rules for quotas.
#![expect(clippy::missing_panics_doc, reason = "they are tests")]

use std::time::Duration;

use super::probe::PATIENCE;
use crate::id::CallId;
use crate::store::tally::{MOST_UNITS, Window};
use crate::store::{Store, Tally, Usage};
use crate::time::Millis;

/// One fresh quota in the store under test.
struct Probe<'a> {
    store: &'a dyn Store,
    count: Tally,
}

impl<'a> Probe<'a> {
    fn new(store: &'a dyn Store, limit: u64, cost: u64) -> Self {
        Self { store, count: Tally::count(CallId::random(), limit, cost, Window::ENDLESS) }
    }

    async fn send(&self, tally: Tally) -> Usage {
        self.store.tally(&tally).within(PATIENCE).await.expect("the store failed a step on a quota")
    }

    async fn grants(&self) -> bool {
        self.send(self.count.take()).await.granted
    }

    async fn used(&self) -> u64 {
        self.send(self.count).await.used
    }
}

/// Takes are atomic.
pub async fn a_crowd_gets_exactly_the_limit(store: &dyn Store) {
    let quota = Probe::new(store, 21, 2);
    let answers = futures_util::future::join_all((0..50).map(|_| quota.grants())).await;
    assert_eq!((answers.into_iter().filter(|&granted| granted).count(), quota.used().await), (10, 20));
}

/// The ledger pins a take's answer, also where both copies arrive together.
pub async fn a_take_that_arrives_twice_counts_once(store: &dyn Store) {
    let quota = Probe::new(store, 3, 3);
    let take = quota.count.take();
    let answers = futures_util::future::join_all((0..8).map(|_| quota.send(take))).await;
    assert!(answers.iter().all(|usage| usage.granted));
    assert!(quota.send(take).await.granted);
    assert_eq!(quota.used().await, 3);
}

/// A copy of a denied take gets no units that nobody would give back.
pub async fn a_denial_stays_a_denial(store: &dyn Store) {
    let quota = Probe::new(store, 1, 1);
    let (first, second) = (quota.count.take(), quota.count.take());
    assert_eq!((quota.send(first).await.granted, quota.send(second).await.granted), (true, false));
    quota.send(second.give_back(None)).await;
    assert_eq!(quota.used().await, 1, "units came back that were never taken");
    let third = quota.count.take();
    assert!(!quota.send(third).await.granted);
    quota.send(first.give_back(None)).await;
    assert!(!quota.send(third).await.granted);
    assert_eq!(quota.used().await, 0);
}

/// A give-back leaves a marker.
pub async fn a_give_back_that_arrives_twice_counts_once(store: &dyn Store) {
    let quota = Probe::new(store, 2, 1);
    let take = quota.count.take();
    let give_back = take.give_back(Some(quota.send(take).await));
    assert!(quota.grants().await);
    futures_util::future::join_all((0..8).map(|_| quota.send(give_back))).await;
    quota.send(give_back).await;
    assert_eq!(quota.used().await, 1);
}

/// It does so even if it arrives first.
pub async fn a_give_back_that_overtakes_its_take_stops_it(store: &dyn Store) {
    let quota = Probe::new(store, 2, 1);
    assert!(quota.grants().await);
    let take = quota.count.take();
    quota.send(take.give_back(None)).await;
    assert!(!quota.send(take).await.granted);
    assert_eq!(quota.used().await, 1);
}

/// A refund that crosses the end of a window does not raise the next one's allowance.
pub async fn a_give_back_goes_to_its_own_window(store: &dyn Store) {
    for knows_its_window in [false, true] {
        let mut quota = Probe::new(store, 1, 1);
        quota.count.window.length = Millis(100);
        let take = quota.count.take();
        let usage = quota.send(take).await;
        tokio::time::sleep(Duration::from(usage.ends - usage.now) + Duration::from_millis(20)).await;
        quota.count.window = Window::ENDLESS;
        assert!(quota.grants().await, "the window did not end");
        quota.send(take.give_back(knows_its_window.then_some(usage))).await;
        assert!(!quota.grants().await);
    }
}

/// A body can last longer than the ledger remembers its take.
pub async fn a_give_back_needs_no_ledger_entry_if_it_knows_its_window(store: &dyn Store) {
    let quota = Probe::new(store, 1, 1);
    let usage = quota.send(quota.count.take()).await;
    quota.send(quota.count.take().give_back(Some(usage))).await;
    assert_eq!(quota.used().await, 0);
}

/// The store's clock is the calendar.
pub async fn windows_are_aligned(store: &dyn Store) {
    let mut quota = Probe::new(store, 1, 1);
    quota.count.window = Window { length: Millis::DAY, shift: Millis::secs(8 * 3600) };
    let Usage { now, ends, .. } = quota.send(quota.count.take()).await;
    assert_eq!((ends.0 + 8 * 3_600_000) % Millis::DAY.0, 0);
    assert!(now < ends && ends - now <= Millis::DAY);
    assert!(now.0.abs_diff(Millis::since_epoch(std::time::SystemTime::now()).0) < 3_600_000, "its clock is wrong");
}

/// No digit is lost, up to the largest limit.
pub async fn large_amounts_are_counted_exactly(store: &dyn Store) {
    let mut quota = Probe::new(store, MOST_UNITS, MOST_UNITS - 1);
    assert!(quota.grants().await);
    for (cost, granted) in [(MOST_UNITS + 1, false), (2, false), (1, true), (1, false)] {
        quota.count.cost = cost;
        assert_eq!(quota.grants().await, granted);
    }
    assert_eq!(quota.used().await, MOST_UNITS);
}
