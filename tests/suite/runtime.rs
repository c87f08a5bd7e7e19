//! Which runtime a call uses, and how one ends.

use crate::rig::*;

#[tokio::test]
async fn with_no_runtime_nothing_runs() {
    let effect = Effect::new();
    assert_eq!([pay(&effect, 1).await, pay_detached(&effect, 1).await], [Err(Refused(NotInstalled)); 2]);
    assert_eq!((Idem::current().unwrap_err().kind(), effect.runs()), (NotInstalled, 0));
}

#[tokio::test]
async fn the_installed_runtime_serves_every_task_unless_one_is_in_scope() {
    alone(async {
        let (effect, idem) = (Effect::new(), Idem::connect("memory://").await.unwrap());
        idem.install().unwrap();
        Idem::current().unwrap().install().unwrap();
        assert_eq!(Idem::memory().install().unwrap_err().kind(), Config);

        let owned = effect.clone();
        assert_eq!(tokio::spawn(async move { pay(&owned, 1).await }).await.unwrap(), Ok(1));
        assert_eq!([idem.scope(pay(&effect, 1)).await, pay_detached(&effect, 1).await], [Ok(1); 2]);
        assert_eq!(Idem::memory().scope(pay(&effect, 1)).await, Ok(2));
    })
    .await;
}

on_every_store!(a_scope_nests_and_reaches_detached_calls_but_not_spawned_tasks);
async fn a_scope_nests_and_reaches_detached_calls_but_not_spawned_tasks(_: &Backend) {
    #[idempotent(key = "{order}", detach)]
    async fn checkout(effect: &Effect, order: u64) -> Ran {
        pay_detached(effect, order).await
    }

    let effect = Effect::new();
    assert_eq!(checkout(&effect, 1).await, Ok(1));
    assert_eq!([Idem::memory().scope(pay(&effect, 1)).await, pay(&effect, 1).await], [Ok(2), Ok(1)]);
    assert_eq!(tokio::spawn(async move { pay(&effect, 1).await }).await.unwrap(), Err(Refused(NotInstalled)));
}

in_paused_time!(shutdown_waits_for_detached_calls);
async fn shutdown_waits_for_detached_calls(_: &Backend) {
    let (effect, start) = (Effect::new().lasting(secs(60)), Instant::now());
    assert!(timeout(secs(1), pay_detached(&effect, 1)).await.is_err());
    Idem::current().unwrap().shutdown().await;
    assert_eq!((start.elapsed(), pay_without_waiting(&effect, 1).await), (secs(60), Ok(1)));
}

in_paused_time!(shutdown_waits_for_pending_records_and_leaves_the_runtime_usable);
async fn shutdown_waits_for_pending_records_and_leaves_the_runtime_usable(store: &Backend) {
    let (effect, node) = (Effect::new(), store.node().without(Step::Complete));
    assert_eq!(node.run(pay(&effect, 1)).await, Ok(1));
    assert!(timeout(secs(60), node.idem.shutdown()).await.is_err());
    node.network.heal();
    node.idem.shutdown().await;
    assert_eq!([pay_without_waiting(&effect, 1).await, node.run(pay_detached(&effect, 2)).await], [Ok(1), Ok(2)]);
}

on_every_store!(a_store_outlives_the_tokio_runtime_that_made_it);
async fn a_store_outlives_the_tokio_runtime_that_made_it(store: &Backend) {
    fn on_a_runtime_of_its_own<T: Send>(work: impl Future<Output = T> + Send) -> T {
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work);
        tokio::task::block_in_place(|| std::thread::scope(|threads| threads.spawn(run).join().unwrap()))
    }

    let effect = Effect::new();
    let idem = on_a_runtime_of_its_own(Idem::builder().store_timeout(PATIENCE).connect(&store.url)).unwrap();
    assert_eq!(on_a_runtime_of_its_own(idem.scope(pay(&effect, 1))), Ok(1));
    // This body is cut short by the end of its tokio runtime.
    let _caller = on_a_runtime_of_its_own(effect.midway(idem.scope(pay_detached(&effect, 2))));
    assert_eq!(idem.scope(pay(&effect, 1)).await, Ok(1));
    assert_eq!(idem.scope(pay(&effect, 2)).await, Err(Refused(Interrupted)));
}

#[tokio::test]
async fn a_dropped_runtime_frees_its_store() {
    let store = std::sync::Arc::new(idem_runtime::store::MemoryStore::default());
    let idem = Idem::builder().store(store.clone());
    assert_eq!(idem.scope(pay_detached(&Effect::new(), 1)).await, Ok(1));
    drop(idem);
    eventually(async || std::sync::Arc::strong_count(&store) == 1).await;
}
