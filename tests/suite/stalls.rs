//! A store that stops answering.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use futures_util::future::join_all;
use idem_runtime::store::{Answer, MemoryStore, Reply, Stored, Tally, Usage, Write};
use idem_runtime::testing::TestClock;
use idem_runtime::{CallId, StoreError};

use crate::rig::*;

/// That of [`Backend::paused`].
const STORE_TIMEOUT: Duration = secs(3);

fn live_tasks() -> usize {
    tokio::runtime::Handle::current().metrics().num_alive_tasks()
}

fn stalled(store: &Backend) -> Node {
    let node = store.node();
    node.network.inject(|_| Some(Fault::Silence));
    node
}

in_paused_time!(every_kind_of_caller_gets_store_after_one_timeout);
async fn every_kind_of_caller_gets_store_after_one_timeout(store: &Backend) {
    async fn timed<T>(call: impl Future<Output = Result<T, impl Into<Fail>>>) {
        let start = Instant::now();
        assert_eq!((call.await.err().map(Into::into), start.elapsed()), (Some(Refused(Store)), STORE_TIMEOUT));
    }

    let (effect, node) = (Effect::new(), stalled(store));
    let (record, quota) = (node.idem.record_by_id(payment_id(1)), node.idem.quota("prizes", 1));
    node.run(async {
        join_all((0..200).map(|call| timed(pay(&effect, call % 100)))).await;
        timed(pay_detached(&effect, 1)).await;
        timed(submit(&effect, "token")).await;
    })
    .await;
    timed(node.idem.issue_token(())).await;
    timed(quota.left()).await;
    timed(quota.run(|| effect.run())).await;
    timed(record.wait(secs(60))).await;
    timed(record.forget()).await;
    assert_eq!(effect.runs(), 0);
}

in_paused_time!(a_stall_in_the_middle_of_a_call_costs_one_timeout_for_each_thing_it_must_undo);
async fn a_stall_in_the_middle_of_a_call_costs_one_timeout_for_each_thing_it_must_undo(store: &Backend) {
    for (order, effect, expected, timeouts) in
        [(1, Effect::new(), Ok(1), 1), (2, Effect::failing([Busy]), Err(Busy), 2)]
    {
        let node = store.node();
        let quota = |name| node.idem.quota(name, 9);
        let call = async { pay_by(payment(order).quota(quota("turns")).quota(quota("prizes")), &effect).await };
        let running = effect.midway(node.run(call)).await;
        node.network.inject(|_| Some(Fault::Silence));
        let start = Instant::now();
        assert_eq!((running.finish().await, start.elapsed()), (expected, timeouts * STORE_TIMEOUT));
    }
}

in_paused_time!(a_line_of_waiters_is_refused_within_its_wait_and_one_timeout);
async fn a_line_of_waiters_is_refused_within_its_wait_and_one_timeout(store: &Backend) {
    let (effect, node, start) = (Effect::new(), store.node(), Instant::now());
    let _running = effect.midway(pay(&effect, 1)).await;
    node.network.inject(|step| (step == Step::Read).then_some(Fault::Silence));
    assert_eq!(node.run(join_all((0..50).map(|_| pay(&effect, 1)))).await, [Err(Refused(Store)); 50]);
    assert!(start.elapsed() <= secs(10) + STORE_TIMEOUT);
}

in_paused_time!(background_work_is_one_slow_task_for_each_call_and_comes_to_an_end);
async fn background_work_is_one_slow_task_for_each_call_and_comes_to_an_end(store: &Backend) {
    const CALLS: usize = 20;
    let (effect, node) = (Effect::new(), stalled(store));
    let idle = live_tasks();
    node.run(join_all((0..CALLS as u64).map(async |order| pay_by(payment(order).ttl(secs(60)), &effect).await))).await;

    sleep(secs(120)).await;
    assert!(live_tasks() <= idle + CALLS);
    assert!(node.network.sent(Step::Release) <= CALLS * 40, "at most one request is under way for each");
    timeout(secs(200), node.idem.shutdown()).await.expect("the work outlasts the claims that it is about");
    assert_eq!((live_tasks(), store.journal.count(Decision::Unrecorded)), (idle, CALLS));
}

/// A memory store whose connection can break, and that counts its writes. It costs less than a `FaultyStore`.
struct Breakable {
    records: MemoryStore,
    broken: AtomicBool,
    writes: AtomicUsize,
}

impl idem_runtime::Store for Breakable {
    fn write(&self, write: &Write) -> Reply<Answer> {
        self.writes.fetch_add(1, Relaxed);
        if self.broken.load(Relaxed) {
            Reply::Ready(Err(StoreError::unsure("broken")))
        } else {
            self.records.write(write)
        }
    }

    fn read(&self, id: CallId) -> Reply<Option<Stored>> {
        self.records.read(id)
    }

    fn tally(&self, tally: &Tally) -> Reply<Usage> {
        self.records.tally(tally)
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_backlog_refuses_new_calls_until_it_drains() {
    const BACKLOG: usize = 100_000;
    let (clock, effect) = (TestClock::new(), Effect::new());
    let store = Arc::new(Breakable { records: clock.store(), broken: true.into(), writes: 0.into() });
    let idem = clock.builder().store(store.clone());
    let (call, idle) = (async || pay_by(idem.call("pay", key!("order")), &effect).await, live_tasks());
    for _ in 0..BACKLOG + 100 {
        assert_eq!(call().await, Err(Refused(Store)));
    }
    assert_eq!(idem.quota("prizes", 1).run(|| effect.run()).await, Err(Refused(Store)));
    assert_eq!((live_tasks() - idle, store.writes.load(Relaxed)), (BACKLOG, 2 * BACKLOG));

    store.broken.store(false, Relaxed);
    idem.shutdown().await;
    assert_eq!(call().await, Ok(1));
}
