//! `#[retryable]` alone. It needs no store, so these tests have none.

use std::iter::repeat_n;

use idem_runtime::{Retry, RetryBudget};

use crate::rig::*;

fn down() -> Effect {
    Effect::failing(repeat_n(Busy, 1000))
}

#[tokio::test(start_paused = true)]
async fn by_default_there_are_three_attempts_and_the_last_error_is_returned() {
    #[retryable]
    async fn fetch(effect: &Effect) -> Ran {
        effect.run().await
    }

    let effect = Effect::failing([Busy, LostReply, Declined]);
    assert_eq!(fetch(&effect).await, Err(Declined));
    assert!(matches!(effect.gaps()[..], [50..=151, 100..=301]), "{:?}", effect.gaps());
    assert_eq!(fetch(&Effect::failing([Busy])).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn pauses_grow_by_the_factor_up_to_the_cap() {
    #[retryable(attempts = 6, delay = "10ms", factor = 3, max_delay = "500ms", jitter = false)]
    async fn fetch(effect: &Effect) -> Ran {
        effect.run().await
    }

    let (effect, start) = (down(), Instant::now());
    assert_eq!(fetch(&effect).await, Err(Busy));
    assert_eq!(effect.gaps(), [10, 30, 90, 270, 500]);
    assert_eq!(start.elapsed(), ms(900), "no pause follows the last attempt");
}

#[tokio::test(start_paused = true)]
async fn backoff_does_not_overflow() {
    #[retryable(attempts = 1000, factor = 1000, jitter = false)]
    async fn fetch(effect: &Effect) -> Ran {
        effect.run().await
    }

    let effect = down();
    assert_eq!(fetch(&effect).await, Err(Busy));
    assert_eq!(effect.gaps()[1..], [10_000; 998]);
}

#[tokio::test(start_paused = true)]
async fn jitter_spreads_clients_and_never_passes_the_cap() {
    for (cap, longest) in [(secs(10), 1500), (ms(1200), 1200), (secs(1), 1000)] {
        let effect = down();
        _ = Retry::new().attempts(1000).delay(secs(1)).factor(1).max_delay(cap).run("fetch", || effect.run()).await;
        let (least, most) = (*effect.gaps().iter().min().unwrap(), *effect.gaps().iter().max().unwrap());
        assert!((500..600).contains(&least) && (longest - 100..=longest).contains(&most), "{least} to {most}");
    }
}

#[tokio::test(start_paused = true)]
async fn odd_settings_neither_panic_nor_spin() {
    let plain = Retry::new().jitter(false);
    for (retry, gaps) in [
        (plain.attempts(0), &[][..]),
        (plain.delay(Duration::ZERO).factor(f64::INFINITY), &[0, 0]),
        (plain.factor(f64::NAN), &[100, 100]),
        (plain.factor(-2), &[100, 100]),
        (plain.delay(Duration::MAX), &[10_000, 10_000]),
        (plain.max_delay(Duration::MAX).deadline(Duration::MAX), &[100, 200]),
        (Retry::new().delay(Duration::MAX).max_delay(Duration::MAX).deadline(secs(1)), &[]),
    ] {
        let effect = down();
        assert_eq!(retry.run_timed("fetch", Duration::MAX, || effect.run()).await, Err(Busy));
        assert_eq!(effect.gaps(), gaps, "{retry:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn when_chooses_the_errors_to_retry() {
    #[retryable(attempts = 9, when = |e| matches!(e, Busy))]
    async fn fetch(effect: &Effect) -> Ran {
        effect.run().await
    }

    let effect = Effect::failing([Busy, Declined]);
    assert_eq!((fetch(&effect).await, effect.runs()), (Err(Declined), 2));
}

#[tokio::test(start_paused = true)]
async fn a_servers_hint_is_followed_unless_it_is_over_the_cap() {
    #[retryable(attempts = 9, retry_after = |e| if let Throttled(hint) = e { Some(*hint) } else { None })]
    async fn fetch(effect: &Effect) -> Ran {
        effect.run().await
    }

    let effect = Effect::failing([Throttled(secs(7)), Busy, Throttled(secs(10)), Throttled(Duration::MAX)]);
    assert_eq!(fetch(&effect).await, Err(Throttled(Duration::MAX)));
    assert!(matches!(effect.gaps()[..], [7000, 100..=301, 10_000]), "{:?}", effect.gaps());
}

#[tokio::test(start_paused = true)]
async fn a_timeout_cancels_each_attempt_and_is_retried_whatever_when_says() {
    #[retryable(timeout = "1s", jitter = false, when = |_| false)]
    async fn fetch(effect: &Effect) -> Ran {
        effect.run().await
    }

    let effect = Effect::new().lasting(secs(2));
    assert_eq!(fetch(&effect).await, Err(Refused(TimedOut)));
    assert_eq!((effect.gaps(), effect.successes()), (vec![1100, 1200], 0));
}

#[retryable(attempts = 99, delay = 1, factor = 1, jitter = false, deadline = "3500ms")]
async fn fetch_in_time(effect: &Effect) -> Ran {
    effect.run().await
}

#[tokio::test(start_paused = true)]
async fn no_attempt_starts_after_the_deadline_but_one_may_end_after_it() {
    let (effect, start) = (down(), Instant::now());
    assert_eq!((fetch_in_time(&effect).await, effect.runs(), start.elapsed()), (Err(Busy), 4, secs(3)));
    assert_eq!(fetch_in_time(&Effect::new().lasting(secs(9))).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn the_deadline_holds_when_the_executor_wakes_the_call_late() {
    let effect = down();
    let (result, ()) = join!(biased; fetch_in_time(&effect), advance(secs(5)));
    assert_eq!((result, effect.runs()), (Err(Busy), 1));
}

#[tokio::test(start_paused = true)]
async fn a_budget_stops_a_retry_storm_and_refills() {
    static BUDGET: RetryBudget = RetryBudget::new(3, 10);
    #[retryable(budget = &BUDGET)]
    async fn fetch(effect: &Effect) -> Ran {
        effect.run().await
    }

    let effect = down();
    for runs in [3, 5, 6, 7] {
        assert_eq!((fetch(&effect).await, effect.runs()), (Err(Busy), runs));
    }
    for _ in 0..100 {
        fetch(&Effect::new()).await.unwrap();
    }
    assert_eq!(BUDGET.remaining(), 3);
}

#[tokio::test(start_paused = true)]
async fn recover_gets_the_last_error_and_the_arguments() {
    async fn cached(error: Fail, _: &Effect, city: String) -> Result<String, Fail> {
        tokio::task::yield_now().await;
        Ok(format!("{city} after {error:?}"))
    }
    #[retryable(attempts = 2, recover = cached)]
    async fn weather(effect: &Effect, city: String) -> Result<String, Fail> {
        effect.run().await.map(|_| city)
    }

    let effect = Effect::failing([Busy, Declined, Busy]);
    assert_eq!(weather(&effect, "Oslo".into()).await.unwrap(), "Oslo after Declined");
    assert_eq!(weather(&effect, "Oslo".into()).await.unwrap(), "Oslo");
}

#[tokio::test(start_paused = true)]
async fn each_attempt_borrows_what_is_lent_and_gets_a_clone_of_the_rest() {
    /// Neither `Clone` nor serde, and no `From` for idem's errors.
    #[derive(Debug, PartialEq)]
    struct Counter(usize);
    impl Counter {
        #[retryable(lend(lent))]
        async fn count(&mut self, mut lent: Counter, mut cloned: Vec<u8>) -> Result<(), [Counter; 2]> {
            (self.0, lent.0) = (self.0 + 1, lent.0 + 1);
            cloned.push(0);
            Err([Counter(lent.0), Counter(cloned.len())])
        }
    }

    let mut counter = Counter(0);
    assert_eq!(counter.count(Counter(0), Vec::new()).await, Err([Counter(3), Counter(1)]));
    assert_eq!(counter, Counter(3));
}
