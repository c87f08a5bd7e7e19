//! What a duplicate must repeat.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use crate::rig::*;

#[idempotent(key = "{order}")]
async fn charge(effect: &Effect, order: u64, cents: u64) -> Ran {
    effect.run().await
}

/// Whether a call with `second` counts as a duplicate of one with `first`.
fn alike(first: impl Serialize, second: impl Serialize) -> bool {
    let (effect, plan) = (Effect::new(), Idem::memory().call("compare", key!("key")));
    assert_eq!(immediately(pay_by(plan.clone().compare(&first), &effect)), Ok(1));
    let duplicate = immediately(pay_by(plan.compare(&second), &effect));
    assert!(matches!(duplicate, Ok(1) | Err(Refused(PayloadMismatch))));
    duplicate.is_ok()
}

on_every_store!(another_payload_is_refused_while_running_done_or_interrupted);
async fn another_payload_is_refused_while_running_done_or_interrupted(store: &Backend) {
    let (effect, elsewhere) = (Effect::new(), store.runtime().await);
    let refused = async |order| {
        let results = [charge(&effect, order, 99).await, elsewhere.scope(charge(&effect, order, 99)).await];
        assert_eq!(results, [Err(Refused(PayloadMismatch)); 2]);
    };
    let first = effect.midway(charge(&effect, 1, 10)).await;
    refused(1).await;
    assert_eq!(first.finish().await, Ok(1));
    refused(1).await;
    assert_eq!(charge(&effect, 1, 10).await, Ok(1), "completion keeps the fingerprint");

    drop(effect.midway(charge(&effect, 2, 10)).await);
    assert_eq!(charge(&effect, 2, 10).await, Err(Refused(Interrupted)));
    refused(2).await;
}

on_every_store!(after_an_error_the_key_is_free_for_a_corrected_payload);
async fn after_an_error_the_key_is_free_for_a_corrected_payload(_: &Backend) {
    let effect = Effect::failing([Busy]);
    assert_eq!([charge(&effect, 1, 10).await, charge(&effect, 1, 99).await], [Err(Busy), Ok(2)]);
}

in_paused_time!(a_waiter_is_not_handed_the_result_of_another_payload);
async fn a_waiter_is_not_handed_the_result_of_another_payload(store: &Backend) {
    let (effect, elsewhere) = (Effect::failing([Busy]), store.runtime().await);
    let first = effect.midway(charge(&effect, 1, 10)).await;
    let overtake = async { [first.finish().await, charge(&effect, 1, 99).await] };
    let waiter = || elsewhere.scope(charge(&effect, 1, 10));
    let (one, another, others) = join!(biased; waiter(), waiter(), overtake);
    assert_eq!((others, [one, another]), ([Err(Busy), Ok(2)], [Err(Refused(PayloadMismatch)); 2]));
}

on_every_store!(skip_and_compare_choose_what_counts);
async fn skip_and_compare_choose_what_counts(_: &Backend) {
    #[idempotent(key = "{id}", skip(trace))]
    async fn skipping(effect: &Effect, id: u64, cents: u64, trace: &str) -> Ran {
        effect.run().await
    }
    #[idempotent(key = "{id}", compare(request.0))]
    async fn comparing(effect: &Effect, id: u64, request: (u64, &str)) -> Ran {
        effect.run().await
    }
    #[idempotent(key = "{id}", compare())]
    async fn trusting(effect: &Effect, id: u64, cents: u64) -> Ran {
        effect.run().await
    }

    let effect = Effect::new();
    assert_eq!([skipping(&effect, 1, 10, "a").await, skipping(&effect, 1, 10, "b").await], [Ok(1); 2]);
    assert_eq!(skipping(&effect, 1, 99, "a").await, Err(Refused(PayloadMismatch)));
    assert_eq!([comparing(&effect, 1, (10, "a")).await, comparing(&effect, 1, (10, "b")).await], [Ok(2); 2]);
    assert_eq!(comparing(&effect, 1, (99, "a")).await, Err(Refused(PayloadMismatch)));
    assert_eq!([trusting(&effect, 1, 10).await, trusting(&effect, 1, 99).await], [Ok(3); 2]);
}

on_every_store!(a_whole_placeholder_is_not_compared_but_the_rest_of_its_struct_is);
async fn a_whole_placeholder_is_not_compared_but_the_rest_of_its_struct_is(_: &Backend) {
    #[idempotent(name = "pay", key = "{order}")]
    async fn pay_by_text(effect: &Effect, order: &str) -> Ran {
        effect.run().await
    }
    #[idempotent(key = "{request.0}")]
    async fn ship(effect: &Effect, request: (u64, u64)) -> Ran {
        effect.run().await
    }

    let effect = Effect::new();
    assert_eq!([pay(&effect, 7).await, pay_by_text(&effect, "7").await], [Ok(1); 2]);
    assert_eq!([ship(&effect, (1, 10)).await, ship(&effect, (1, 99)).await], [Ok(2), Err(Refused(PayloadMismatch))]);
}

#[derive(Serialize)]
struct Old {
    cents: u32,
    to: &'static str,
}

#[derive(Serialize)]
struct New {
    note: Option<&'static str>,
    to: &'static str,
    cents: u64,
}

#[derive(Serialize)]
struct Flat<T> {
    #[serde(flatten)]
    inner: T,
    extra: Option<u8>,
}

#[test]
fn a_new_optional_field_does_not_turn_honest_retries_into_mismatches() {
    let (old, new) = (|| Old { cents: 10, to: "ann" }, |note| New { note, to: "ann", cents: 10 });
    assert!(alike(old(), new(None)));
    assert!(alike([old(), old()], [new(None), new(None)]));
    assert!(alike(old(), Flat { inner: new(None), extra: None }));
    assert!(!alike(old(), new(Some(""))));
    assert!(!alike(old(), Flat { inner: old(), extra: Some(0) }));
}

#[test]
fn maps_and_sets_compare_alike_in_any_order_and_at_any_depth() {
    let set = |size: u32| (0..size).collect::<HashSet<_>>();
    let map = || (0..20).map(|size| (size.to_string(), Some(set(size)))).collect::<HashMap<_, _>>();
    assert!(alike(map(), map()));
    assert!(alike(Flat { inner: map(), extra: None }, Flat { inner: map(), extra: None }));
    assert!(!alike(set(20), set(21)));
}

#[test]
fn values_that_differ_do_not_compare_alike() {
    assert!(!alike([1, 2], [2, 1]));
    assert!(!alike(("ab", "c"), ("a", "bc")));
    assert!(!alike((vec![1], Vec::<u8>::new()), (Vec::<u8>::new(), vec![1])));
    assert!(!alike((None::<u8>, Some(1)), (Some(1), None::<u8>)));
    assert!(!alike(Some(None::<u8>), None::<Option<u8>>));
    assert!(!alike(Ok::<u8, u8>(1), Err::<u8, u8>(1)));
    assert!(!alike(HashMap::from([("a", None::<u8>)]), HashMap::<&str, u8>::new()));
    assert!(!alike(serde_json::json!({ "a": null }), serde_json::json!({})));
}
