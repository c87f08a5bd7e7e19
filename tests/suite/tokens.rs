//! `strategy = "token"`.

use std::collections::HashSet;

use crate::rig::*;

#[idempotent(key = "form/{user}:{token}", strategy = "token")]
async fn submit_as(effect: &Effect, user: u64, token: &str, text: &str) -> Ran {
    effect.run().await
}

on_every_store!(the_attribute_works_exactly_as_written);
async fn the_attribute_works_exactly_as_written(_: &Backend) {
    #[idempotent(key = "{token}", ttl = 30, strategy = "token")]
    async fn create_order(token: String) -> Result<u64, Error> {
        Ok(fastrand::u64(..))
    }

    let token = issue().await;
    assert_eq!(create_order(token.clone()).await.unwrap(), create_order(token).await.unwrap());
}

on_every_store!(a_token_that_was_never_issued_is_invalid);
async fn a_token_that_was_never_issued_is_invalid(_: &Backend) {
    let (effect, token) = (Effect::new(), issue().await);
    for forged in ["0123456789abcdef0123456789abcdef", &token[1..], &format!("{token}0"), "\0", "\u{1f980}"] {
        assert_eq!([submit(&effect, forged).await, submit(&effect, forged).await], [Err(Refused(InvalidToken)); 2]);
    }
    assert_eq!(submit(&effect, "").await, Err(Refused(MissingKey)));
    assert_eq!(submit(&effect, &token).await, Ok(1));
}

on_every_store!(a_token_works_only_for_its_owner_in_its_namespace);
async fn a_token_works_only_for_its_owner_in_its_namespace(store: &Backend) {
    let (effect, token) = (Effect::new(), Idem::current().unwrap().issue_token(7).await.unwrap().to_string());
    let foreign = store.runtime_with(|builder| builder.namespace("other")).await;
    assert_eq!(submit_as(&effect, 8, &token, "a").await, Err(Refused(InvalidToken)));
    assert_eq!(submit(&effect, &token).await, Err(Refused(InvalidToken)));
    assert_eq!(submit_as(&effect, 7, &issue().await, "a").await, Err(Refused(InvalidToken)));
    assert_eq!(foreign.scope(submit_as(&effect, 7, &token, "a")).await, Err(Refused(InvalidToken)));
    assert_eq!(submit_as(&effect, 7, &token, "a").await, Ok(1));
    assert_eq!(submit_as(&effect, 8, &token, "a").await, Err(Refused(InvalidToken)), "nor does it replay to others");
    assert_eq!(submit_as(&effect, 7, &token, "b").await, Err(Refused(PayloadMismatch)));
}

on_every_store!(an_owner_may_have_several_parts);
async fn an_owner_may_have_several_parts(_: &Backend) {
    #[idempotent(key = "{shop}/{user}/{token}", strategy = "token")]
    async fn order(effect: &Effect, shop: &str, user: &str, token: &idem_runtime::Token) -> Ran {
        effect.run().await
    }

    let (effect, idem) = (Effect::new(), Idem::current().unwrap());
    let token = idem.issue_token(("a1", 2)).await.unwrap();
    assert_eq!(order(&effect, "a", "12", &token).await, Err(Refused(InvalidToken)));
    assert_eq!(order(&effect, "a1", "2", &token).await, Ok(1));
    assert_eq!(idem.issue_token("").await.unwrap_err().kind(), MissingKey);
    assert_eq!(idem.issue_token(None::<u64>).await.unwrap_err().kind(), MissingKey);
}

on_every_store!(one_token_buys_one_call_of_one_function);
async fn one_token_buys_one_call_of_one_function(_: &Backend) {
    #[idempotent(key = "{token}", strategy = "token")]
    async fn top_up(effect: &Effect, token: &str) -> Ran {
        effect.run().await
    }

    let (effect, token) = (Effect::new(), issue().await);
    let first = effect.midway(submit(&effect, &token)).await;
    assert_eq!(top_up(&effect, &token).await, Err(Refused(InvalidToken)));
    assert_eq!(first.finish().await, Ok(1));
    assert_eq!((top_up(&effect, &token).await, effect.runs()), (Err(Refused(InvalidToken)), 1));
}

on_every_store!(after_its_ttl_a_spent_token_is_invalid);
async fn after_its_ttl_a_spent_token_is_invalid(_: &Backend) {
    #[idempotent(key = "{token}", strategy = "token", ttl = "20ms")]
    async fn save(effect: &Effect, token: &str) -> Ran {
        effect.run().await
    }

    let (effect, token) = (Effect::new(), issue().await);
    eventually(async || save(&effect, &token).await != Ok(1)).await;
    assert_eq!((save(&effect, &token).await, effect.runs()), (Err(Refused(InvalidToken)), 1));
}

in_paused_time!(a_spent_token_replays_for_its_ttl_and_is_never_revived);
async fn a_spent_token_replays_for_its_ttl_and_is_never_revived(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().once(Step::Issue, Fault::Echo(secs(120))));
    let token = node.run(issue()).await;
    for (pause, expected) in [(0, Ok(1)), (29, Ok(1)), (1, Err(Refused(InvalidToken)))] {
        sleep(secs(pause)).await;
        assert_eq!(submit(&effect, &token).await, expected);
    }
    for _ in 0..70 {
        sleep(secs(60)).await;
        assert_eq!(submit(&effect, &token).await, Err(Refused(InvalidToken)));
    }
}

in_paused_time!(a_token_lasts_an_hour_unless_configured);
async fn a_token_lasts_an_hour_unless_configured(store: &Backend) {
    let brief = store.runtime_with(|builder| builder.token_lifetime(secs(60))).await;
    for (idem, lifetime) in [(Idem::current().unwrap(), 3600), (brief, 60)] {
        let (effect, early, late) = (Effect::new(), idem.scope(issue()).await, idem.scope(issue()).await);
        advance(secs(lifetime - 1)).await;
        assert_eq!(submit(&effect, &early).await, Ok(1));
        advance(secs(1)).await;
        assert_eq!((submit(&effect, &early).await, submit(&effect, &late).await), (Ok(1), Err(Refused(InvalidToken))));
    }
}

in_paused_time!(an_error_hands_the_token_back_with_its_old_expiry);
async fn an_error_hands_the_token_back_with_its_old_expiry(_: &Backend) {
    let (effect, token) = (Effect::failing([Busy; 2]).lasting(secs(100)), issue().await);
    advance(secs(3000)).await;
    assert_eq!([submit(&effect, &token).await, submit(&effect, &token).await], [Err(Busy); 2]);
    advance(secs(400)).await;
    assert_eq!(submit(&effect, &token).await, Err(Refused(InvalidToken)));
}

in_paused_time!(a_token_handed_back_after_a_lost_or_resent_claim_keeps_its_old_expiry);
async fn a_token_handed_back_after_a_lost_or_resent_claim_keeps_its_old_expiry(store: &Backend) {
    let lost = [Fault::LoseRequest, Fault::LoseReply, Fault::Silence].map(|fault| (fault, Refused(Store)));
    for (fault, failure) in lost.into_iter().chain([(Fault::Resend, Busy)]) {
        let (expiry, early, late) = (Instant::now() + secs(3600), issue().await, issue().await);
        advance(secs(3000)).await;
        for token in [&early, &late] {
            let node = store.node().once(Step::Claim, fault);
            assert_eq!(node.run(submit(&Effect::failing([Busy]), token)).await, Err(failure), "{fault:?}");
            node.idem.shutdown().await;
        }
        tokio::time::sleep_until(expiry - ms(1)).await;
        assert_eq!(submit(&Effect::new(), &early).await, Ok(1), "{fault:?}");
        advance(ms(1)).await;
        assert_eq!(submit(&Effect::new(), &late).await, Err(Refused(InvalidToken)), "{fault:?}");
    }
}

in_paused_time!(a_copy_of_a_claim_does_not_spend_a_token_that_was_handed_back);
async fn a_copy_of_a_claim_does_not_spend_a_token_that_was_handed_back(store: &Backend) {
    let (effect, token) = (Effect::failing([Busy]), issue().await);
    assert_eq!(store.node().once(Step::Claim, Fault::Echo(secs(1))).run(submit(&effect, &token)).await, Err(Busy));
    sleep(secs(2)).await;
    assert_eq!(submit(&effect, &token).await, Ok(2));
}

in_paused_time!(a_claim_that_went_astray_neither_spends_a_token_nor_makes_one);
async fn a_claim_that_went_astray_neither_spends_a_token_nor_makes_one(store: &Backend) {
    for fault in [Fault::LoseRequest, Fault::LoseReply, Fault::Delay(secs(5))] {
        for (token, afterwards) in [(issue().await, Ok(1)), ("forged".into(), Err(Refused(InvalidToken)))] {
            let effect = Effect::new();
            assert_eq!(store.node().once(Step::Claim, fault).run(submit(&effect, &token)).await, Err(Refused(Store)));
            sleep(secs(30)).await;
            assert_eq!(submit(&effect, &token).await, afterwards, "{fault:?}");
        }
    }
}

in_paused_time!(an_interrupted_token_does_not_come_back_when_its_claim_expires);
async fn an_interrupted_token_does_not_come_back_when_its_claim_expires(store: &Backend) {
    let (effect, token) = (Effect::new(), issue().await);
    store.crash_during(&effect, submit(&effect, &token)).await;
    advance(secs(2 * 3600)).await;
    assert_eq!((submit(&effect, &token).await, effect.runs()), (Err(Refused(InvalidToken)), 1));
}

#[tokio::test]
async fn tokens_are_long_distinct_url_safe_and_hidden_from_debug() {
    let (idem, mut seen) = (Idem::memory(), HashSet::new());
    for _ in 0..100 {
        let token = idem.issue_token(()).await.unwrap();
        let text = token.to_string();
        assert!(text.len() >= 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit()));
        assert_eq!(serde_json::to_value(&token).unwrap(), text);
        assert!(!format!("{token:?}").contains(&text));
        assert!(seen.insert(text));
    }
}
