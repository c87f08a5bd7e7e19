//! The rules for keys.
#![expect(clippy::missing_panics_doc, reason = "they are tests")]

use std::time::Instant;

use super::probe::{Probe, result};
use crate::protocol::Claim;
use crate::record::Meaning;
use crate::store::step::LONGEST_DELAY;
use crate::store::{Answer, Store, Write};
use crate::time::Millis;

/// Writes are atomic.
pub async fn one_of_many_claims_wins(store: &dyn Store) {
    let key = Probe::new(store);
    assert_eq!(key.race((0..50).map(|_| Claim::first(key.terms))).await, 1);
}

/// A write that fails returns what is there, by which a re-sent claim knows that it has won.
pub async fn a_claim_that_arrives_twice_finds_itself(store: &dyn Store) {
    let key = Probe::new(store);
    for _ in ["on a free key", "over a release"] {
        let claim = key.claim().await;
        let Answer::Found(Some(found)) = key.send(&claim.take()).await else { panic!("the claim landed twice") };
        assert!(claim.is(&found.parse().unwrap()));
        assert!(key.lands(&claim.release(Millis::ZERO)).await);
    }
}

/// Each claim has an owner of its own.
pub async fn a_late_release_does_not_free_the_next_claim(store: &dyn Store) {
    let key = Probe::new(store);
    let release = key.claim().await.release(Millis::ZERO);
    assert!(key.lands(&release).await);
    let second = key.claim().await;
    assert!(!key.lands(&release).await);
    key.assert_held_by(&second).await;
}

/// A release leaves a marker even where it finds nothing.
pub async fn a_release_that_overtakes_its_claim_stops_it(store: &dyn Store) {
    let key = Probe::new(store);
    for _ in ["on a free key", "over a release"] {
        let claim = key.read().await.map_or_else(|| Claim::first(key.terms), |read| Claim::over(key.terms, &read));
        for write in claim.withdraw(Millis::ZERO) {
            key.send(&write).await;
        }
        assert!(!key.lands(&claim.take()).await);
        let record = key.record().await;
        assert_eq!(record.meaning(), Meaning::Released);
        assert!(record.remaining > Some(Millis::secs(120)), "the marker must last for minutes");
    }
}

/// Of the callers that saw one marker, one gets the key.
pub async fn a_claim_over_a_release_is_compare_and_set(store: &dyn Store) {
    let key = Probe::new(store);
    key.send(&key.claim().await.release(Millis::ZERO)).await;
    let released = key.record().await;
    assert_eq!(key.race((0..50).map(|_| Claim::over(key.terms, &released))).await, 1);
}

/// A holder that was taken over cannot touch its successor's record.
pub async fn only_the_holder_renews_completes_and_releases(store: &dyn Store) {
    let key = Probe::new(store);
    let (late, successor) = (key.claim().await, key.claim().await);
    for write in [late.renew(1), late.complete(result("late")), late.release(Millis::ZERO), late.abandon()] {
        assert!(!key.lands(&write).await, "{write:?} landed on another's claim");
        key.assert_held_by(&successor).await;
    }
    assert!(key.lands(&successor.renew(1)).await);
    assert!(key.lands(&successor.complete(result("successor"))).await);
    key.assert_holds_result("successor").await;
}

/// A renewal needs a claim that is still running.
pub async fn a_late_renewal_does_not_undo_the_end_of_a_call(store: &dyn Store) {
    let endings: [fn(&Claim) -> Write; 3] =
        [|it| it.complete(result("")), |it| it.release(Millis::ZERO), Claim::abandon];
    for end in endings {
        let key = Probe::new(store);
        assert!(!key.lands(&Claim::first(key.terms).renew(1)).await, "a renewal made a claim out of nothing");
        let claim = key.claim().await;
        assert!(key.lands(&end(&claim)).await);
        assert!(!key.lands(&claim.renew(1)).await);
    }
}

/// The lease runs out, but not early, and its holder can still renew it or complete.
pub async fn a_lease_lapses_by_the_stores_clock(store: &dyn Store) {
    let mut key = Probe::new(store);
    key.terms.lease = Millis(300);
    let start = Instant::now();
    let mut claim = key.claim().await;
    key.until(|meaning| meaning == Some(Meaning::Interrupted)).await;
    assert!(start.elapsed().as_millis() >= 295, "the lease lapsed early");
    claim.terms.lease = Millis::secs(60);
    assert!(key.lands(&claim.renew(1)).await);
    key.assert_held_by(&claim).await;
    assert!(key.lands(&claim.complete(result("late"))).await);
    key.assert_holds_result("late").await;
}

/// A takeover does not trust an earlier read.
pub async fn a_takeover_fails_if_the_holder_has_spoken_since(store: &dyn Store) {
    let key = Probe::new(store);
    let holder = key.claim().await;
    for word in [holder.renew(1), holder.complete(result("fresh"))] {
        let takeover = Claim::over(key.terms, &key.record().await);
        assert!(key.lands(&word).await);
        assert!(!key.lands(&takeover.take()).await);
    }
    key.assert_holds_result("fresh").await;
}

/// The next run still knows that it is a rerun, and of what.
pub async fn a_release_after_a_takeover_keeps_the_interruption(store: &dyn Store) {
    let key = Probe::new(store);
    assert!(key.lands(&key.claim().await.abandon()).await);
    assert!(key.lands(&key.claim().await.release(Millis::ZERO)).await);
    let record = key.record().await;
    assert_eq!((record.meaning(), record.header.fingerprint), (Meaning::Interrupted, key.terms.fingerprint));
}

/// A claim is kept for its lease and five minutes more, counted from its last renewal.
pub async fn a_claim_outlasts_a_short_ttl(store: &dyn Store) {
    let mut key = Probe::new(store);
    key.terms.ttl = Millis(1);
    let mut claim = key.claim().await;
    assert!(key.record().await.remaining > Some(LONGEST_DELAY + Millis::secs(30)));
    claim.terms.lease = Millis::secs(3600);
    assert!(key.lands(&claim.renew(1)).await);
    assert!(key.record().await.remaining > Some(LONGEST_DELAY + Millis::secs(3500)));
}

/// An expired record counts as nothing, for reads and for every condition.
pub async fn a_result_lasts_for_its_ttl_and_no_longer(store: &dyn Store) {
    let mut key = Probe::new(store);
    key.terms.ttl = Millis(300);
    let (first, start) = (key.claim().await, Instant::now());
    assert!(key.lands(&first.complete(result("first"))).await);
    let stale = key.read().await.map(|read| Claim::over(key.terms, &read));
    key.until(|meaning| meaning.is_none()).await;
    assert!(start.elapsed().as_millis() >= 295, "the result expired early");
    if let Some(stale) = stale {
        assert_eq!(key.send(&stale.take()).await, Answer::Found(None));
    }
    key.terms.ttl = Millis::FOREVER;
    assert!(key.lands(&key.claim().await.complete(result("second"))).await);
    key.assert_holds_result("second").await;
    assert!(key.record().await.remaining > Some(Millis::FOREVER - Millis::DAY));
}

/// A record and its time left are read together.
pub async fn a_result_that_has_just_arrived_never_reads_as_lapsed(store: &dyn Store) {
    for _ in 0..50 {
        let mut key = Probe::new(store);
        key.terms.ttl = Millis::secs(60);
        let complete = key.claim().await.complete(result("done"));
        let (before, _, after) = tokio::join!(key.record(), key.send(&complete), key.record());
        assert!(before.meaning() != Meaning::Interrupted && after.meaning() != Meaning::Interrupted);
    }
}

/// A `forget` that arrives twice leaves the next holder alone.
pub async fn forget_is_compare_and_set(store: &dyn Store) {
    let key = Probe::new(store);
    key.send(&key.claim().await.abandon()).await;
    let forget = Write::forget(key.terms.id, &key.record().await);
    assert!(key.lands(&forget).await);
    assert_eq!(key.record().await.meaning(), Meaning::Released);
    let next = key.claim().await;
    assert!(!key.lands(&forget).await);
    key.assert_held_by(&next).await;
}

/// A `resolve` loses to a late holder's true result, and a late holder to a `resolve`.
pub async fn resolve_is_compare_and_set(store: &dyn Store) {
    for winner in ["holder", "operator"] {
        let key = Probe::new(store);
        let complete = key.claim().await.complete(result("holder"));
        let resolve = Write::resolve(key.terms.id, &key.record().await, result("operator"));
        let (first, second) = if winner == "holder" { (complete, resolve) } else { (resolve, complete) };
        assert_eq!((key.lands(&first).await, key.lands(&second).await), (true, false));
        key.assert_holds_result(winner).await;
    }
}

/// Records are binary, and can be large.
pub async fn records_keep_their_bytes(store: &dyn Store) {
    let text: String = ('\0'..='\u{7ff}').collect();
    for text in [String::new(), text.repeat(260), text] {
        let key = Probe::new(store);
        assert!(key.lands(&key.claim().await.complete(result(&text))).await);
        key.assert_holds_result(&text).await;
    }
}
