//! The options of `#[idempotent]` that no other module is about.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use crate::rig::*;

in_paused_time!(ttl_counts_from_completion_and_replays_do_not_extend_it);
async fn ttl_counts_from_completion_and_replays_do_not_extend_it(_: &Backend) {
    #[idempotent(key = "{id}", ttl = 30)]
    async fn seconds(effect: &Effect, id: u64) -> Ran {
        effect.run().await
    }
    #[idempotent(key = "{id}", ttl = "250ms")]
    async fn text(effect: &Effect, id: u64) -> Ran {
        effect.run().await
    }
    #[idempotent(key = "{id}", ttl = Duration::from_hours(id))]
    async fn expression(effect: &Effect, id: u64) -> Ran {
        effect.run().await
    }
    async fn lasts(ttl: Duration, call: impl AsyncFn(&Effect, u64) -> Ran) {
        let effect = Effect::new().lasting(secs(60));
        for (pause, run) in [(ms(0), 1), (ttl.saturating_sub(ms(1)), 1), (ms(1), 2)] {
            advance(pause).await;
            assert_eq!(call(&effect, 2).await, Ok(run), "{ttl:?}");
        }
    }

    lasts(secs(30), seconds).await;
    lasts(ms(250), text).await;
    lasts(secs(2 * 3600), expression).await;
    lasts(secs(24 * 3600), pay).await;
}

on_every_store!(the_stores_own_clock_ends_the_ttl);
async fn the_stores_own_clock_ends_the_ttl(_: &Backend) {
    let (effect, start) = (Effect::new(), Instant::now());
    eventually(async || pay_by(payment(1).ttl(ms(100)), &effect).await == Ok(2)).await;
    assert!(start.elapsed() >= ms(99));
}

#[idempotent(name = "vote", key = "{voter}", ttl = "forever")]
async fn vote(effect: &Effect, voter: u64) -> Ran {
    effect.run().await
}

on_every_store!(every_store_takes_forever_and_a_hundred_years);
async fn every_store_takes_forever_and_a_hundred_years(_: &Backend) {
    let (effect, century) = (Effect::new(), Duration::from_hours(100 * 365 * 24));
    let longest = || pay_by(payment(1).ttl(century).lease(century).wait(century), &effect);
    assert_eq!([vote(&effect, 1).await, vote(&effect, 1).await], [Ok(1); 2]);
    assert_eq!([longest().await, longest().await], [Ok(2); 2]);
}

in_paused_time!(forever_outlasts_any_other_ttl);
async fn forever_outlasts_any_other_ttl(_: &Backend) {
    let effect = Effect::new();
    assert_eq!(vote(&effect, 1).await, Ok(1));
    advance(Duration::from_hours(200 * 365 * 24)).await;
    assert_eq!(vote(&effect, 1).await, Ok(1));
}

in_paused_time!(wait_and_lease_are_as_long_as_they_say);
async fn wait_and_lease_are_as_long_as_they_say(store: &Backend) {
    #[idempotent(key = "{id}", wait = "2s", lease = 3)]
    async fn ship(effect: &Effect, id: u64) -> Ran {
        effect.run().await
    }

    let (effect, start) = (Effect::new(), Instant::now());
    store.crash_during(&effect, ship(&effect, 1)).await;
    assert_eq!((ship(&effect, 1).await, start.elapsed()), (Err(Refused(InProgress)), secs(2)));
    assert_eq!((ship(&effect, 1).await, start.elapsed()), (Err(Refused(Interrupted)), secs(3)));
}

on_every_store!(on_missing_key_runs_unprotected_only_without_a_key);
async fn on_missing_key_runs_unprotected_only_without_a_key(_: &Backend) {
    #[idempotent(key = "{user}:{key}", on_missing_key = "run")]
    async fn post(effect: &Effect, user: &str, key: Option<&str>) -> Ran {
        effect.run().await
    }

    let effect = Effect::new();
    for (key, run) in [(None, 1), (None, 2), (Some("k"), 3), (Some("k"), 3)] {
        assert_eq!(post(&effect, "ann", key).await, Ok(run));
    }
    assert_eq!(post(&effect, "ann", Some("")).await, Err(Refused(MissingKey)));
    assert_eq!(post(&effect, "", None).await, Err(Refused(MissingKey)));
    assert_ne!(effect.ids()[0], effect.ids()[1], "downstream must not take two keyless calls for one");
}

on_every_store!(on_refusal_serves_a_foreign_error_and_never_sees_the_bodys);
async fn on_refusal_serves_a_foreign_error_and_never_sees_the_bodys(_: &Backend) {
    fn explain(refusal: Error) -> Result<usize, String> {
        Err(format!("refused: {:?}", Fail::from(refusal)))
    }
    #[idempotent(key = "{id}", on_refusal = explain)]
    async fn ship(effect: &Effect, id: &str) -> Result<usize, String> {
        effect.run().await.map_err(|error| format!("{error:?}"))
    }

    let effect = Effect::failing([Busy]);
    assert_eq!(ship(&effect, "").await, Err("refused: Refused(MissingKey)".into()));
    assert_eq!(ship(&effect, "a").await, Err("Busy".into()));
}

on_every_store!(a_detached_call_outlives_its_caller_and_its_borrows);
async fn a_detached_call_outlives_its_caller_and_its_borrows(_: &Backend) {
    #[derive(Clone)]
    struct Shop(Effect);
    impl Shop {
        #[idempotent(key = "{order}", detach)]
        async fn ship(&self, order: &str) -> Result<String, Fail> {
            Ok(format!("{order} #{}", self.0.run().await?))
        }
    }

    let effect = Effect::new();
    drop(effect.midway(Shop(effect.clone()).ship(&String::from("A-1"))).await);
    let duplicate = observed(Shop(effect.clone()).ship("A-1")).await;
    assert_eq!((duplicate.value, duplicate.replayed, effect.runs()), (Ok("A-1 #1".into()), true, 1));
}

on_every_store!(a_detached_panic_reaches_the_caller_and_interrupts_the_call);
async fn a_detached_panic_reaches_the_caller_and_interrupts_the_call(_: &Backend) {
    #[idempotent(key = "{id}", detach)]
    async fn ship(id: u64) -> Ran {
        std::panic::panic_any(id)
    }

    let panic = AssertUnwindSafe(ship(7)).catch_unwind().await.unwrap_err();
    assert_eq!((panic.downcast_ref(), ship(7).await), (Some(&7_u64), Err(Refused(Interrupted))));
}

on_every_store!(runtime_beats_the_scope_and_is_not_compared);
async fn runtime_beats_the_scope_and_is_not_compared(_: &Backend) {
    #[idempotent(name = "pay", key = "{order}", runtime = idem)]
    async fn pay_on(idem: &Idem, effect: &Effect, order: u64) -> Ran {
        effect.run().await
    }

    let (effect, own) = (Effect::new(), Idem::memory());
    assert_eq!([pay_on(&own, &effect, 1).await, own.scope(pay(&effect, 1)).await], [Ok(1); 2]);
    assert_eq!(pay(&effect, 1).await, Ok(2));
}

on_every_store!(crate_names_the_runtime_under_another_path);
async fn crate_names_the_runtime_under_another_path(_: &Backend) {
    use idem_runtime as renamed;
    #[renamed::idempotent(key = "{id}", crate = renamed)]
    async fn ship(effect: &Effect, id: u64) -> Ran {
        effect.run().await
    }

    let effect = Effect::new();
    assert_eq!([ship(&effect, 1).await, ship(&effect, 1).await], [Ok(1); 2]);
}
