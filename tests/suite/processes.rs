//! Real processes on one store.

use crate::rig::*;

/// Makes half of the calls in each of two processes. The body does not end until all have arrived.
async fn race(store: &Backend, strategy: &str, key: &str, calls: usize) {
    let half = (calls / 2).to_string();
    let [mut one, mut other] =
        [(); 2].map(|()| Worker::start(&["duplicates", &store.url, strategy, key, &half, "60000"]));
    join!(one.ready(), other.ready());
    let lines = <[_; 2]>::from(join!(one.finish(), other.finish())).concat();
    let (effects, results): (Vec<_>, Vec<_>) = lines.into_iter().partition(|line| line == "effect");
    assert_eq!((effects.len(), results.len()), (1, calls));
    assert!(results.iter().all(|result| result.starts_with("Ok") && *result == results[0]), "{results:?}");
}

on_shared_stores!(a_thousand_duplicates_from_two_processes_run_once_and_all_get_the_result);
async fn a_thousand_duplicates_from_two_processes_run_once_and_all_get_the_result(store: &Backend) {
    race(store, "lock", "order", 1000).await;
}

on_shared_stores!(a_token_from_a_third_process_is_spent_once_by_two);
async fn a_token_from_a_third_process_is_spent_once_by_two(store: &Backend) {
    race(store, "token", &issue().await, 100).await;
}

on_shared_stores!(a_killed_process_leaves_its_call_interrupted);
async fn a_killed_process_leaves_its_call_interrupted(store: &Backend) {
    let start = || Worker::start(&["duplicates", &store.url, "lock", "order", "1", "2000"]);
    let mut first = start();
    first.ready().await;
    first.kill().await;
    let mut second = start();
    second.ready().await;
    assert_eq!(second.finish().await, ["Err(Interrupted)"]);
}
