//! Many takes at once.

use std::collections::HashSet;

use super::*;

on_every_store!(stacked_quotas_hold_under_a_crowd);
async fn stacked_quotas_hold_under_a_crowd(store: &Backend) {
    let effects = [Effect::new(), Effect::new(), Effect::new(), Effect::new()];
    store.crowd(40, |number| win_as(&effects[number % 4], number as u64 % 4)).await;
    for (user, effect) in (0..).zip(&effects) {
        assert!(effect.runs() <= 2);
        assert_eq!(turns_used(user).await, effect.runs() as u64);
    }
    assert_eq!((effects.iter().map(Effect::runs).sum::<usize>(), prizes_used().await), (3, 3));
}

on_shared_stores!(ten_thousand_claims_sent_from_each_of_two_processes_neither_exceed_the_limit_nor_leak);
async fn ten_thousand_claims_sent_from_each_of_two_processes_neither_exceed_the_limit_nor_leak(store: &Backend) {
    let [mut one, mut other] = [(); 2].map(|()| Worker::start(&["rush", &store.url, "10000", "3000"]));
    join!(one.ready(), other.ready());
    let lines = <[_; 2]>::from(join!(one.finish(), other.finish())).concat();
    let (effects, results): (Vec<_>, Vec<_>) =
        lines.iter().map(String::as_str).partition(|it| it.starts_with("effect"));

    assert_eq!(results.len(), 20_000);
    assert_eq!(HashSet::from_iter(results), HashSet::from(["Ok(())", "Err(QuotaExceeded)", "Err(RowNotFound)"]));
    assert_eq!(effects.iter().collect::<HashSet<_>>().len(), effects.len(), "a claim ran twice");
    // The thousand that fail may have held their units while the last of the others were turned away.
    assert!((2000..=3000).contains(&effects.len()), "{} were granted", effects.len());
    assert_eq!(prizes_used().await, effects.len() as u64);
}
