//! The rules for tokens.
#![expect(clippy::missing_panics_doc, reason = "they are tests")]

use super::probe::{Probe, result};
use crate::protocol::Claim;
use crate::record::Meaning;
use crate::store::{Answer, Store, Write};
use crate::time::Millis;

const LIFETIME: Millis = Millis::secs(3600);

fn unissued(store: &dyn Store) -> Probe<'_> {
    let mut token = Probe::new(store);
    token.terms.token_lifetime = Some(LIFETIME);
    token
}

async fn issued(store: &dyn Store, lifetime: Millis) -> Probe<'_> {
    let token = unissued(store);
    assert!(token.lands(&Write::issue(token.terms.id, lifetime)).await);
    token
}

/// A token's claim needs an issued record, and undoing that claim does not make one.
pub async fn an_unknown_or_expired_token_cannot_be_claimed(store: &dyn Store) {
    for token in [unissued(store), issued(store, Millis(50)).await] {
        token.until(|meaning| meaning.is_none()).await;
        let claim = Claim::first(token.terms);
        for write in [claim.take()].into_iter().chain(claim.withdraw(LIFETIME)) {
            assert_eq!(token.send(&write).await, Answer::Found(None));
        }
    }
}

/// Checking a token and spending it is one step.
pub async fn a_token_is_spent_once(store: &dyn Store) {
    let token = issued(store, LIFETIME).await;
    assert_eq!(token.race((0..50).map(|_| Claim::first(token.terms))).await, 1);
}

/// A spent token's record outlives its `ttl` and the token's own expiry.
pub async fn a_repeated_issue_does_not_revive_a_token(store: &dyn Store) {
    let mut token = issued(store, LIFETIME).await;
    token.terms.ttl = Millis(50);
    assert!(token.lands(&token.claim().await.complete(result("spent"))).await);
    token.until(|meaning| meaning == Some(Meaning::Spent)).await;
    assert!(!token.lands(&Write::issue(token.terms.id, LIFETIME)).await);
    assert!(token.record().await.remaining > Some(LIFETIME));
}

/// A claim tells how long the token had left, and a copy of that claim cannot spend it again.
pub async fn a_token_is_handed_back_under_a_new_nonce(store: &dyn Store) {
    let token = issued(store, Millis::secs(100)).await;
    let claim = Claim::first(token.terms);
    let Answer::Written { replaced: Some(left) } = token.send(&claim.take()).await else { panic!("no time left") };
    assert!((70..=100).contains(&left.as_secs()), "the token had {left:?} left");
    assert!(token.lands(&claim.release(left.into())).await);
    assert!(!token.lands(&claim.take()).await);
    let record = token.record().await;
    assert_eq!(record.meaning(), Meaning::Issued);
    assert!(record.remaining < Some(Millis::secs(101)));
    token.assert_held_by(&token.claim().await).await;
}

/// The same holds where the hand-back overtakes the claim.
pub async fn a_withdrawn_claim_cannot_spend_the_token_later(store: &dyn Store) {
    let token = issued(store, LIFETIME).await;
    let claim = Claim::first(token.terms);
    for write in claim.withdraw(LIFETIME) {
        token.send(&write).await;
    }
    assert!(!token.lands(&claim.take()).await);
    assert_eq!(token.record().await.meaning(), Meaning::Issued);
}
