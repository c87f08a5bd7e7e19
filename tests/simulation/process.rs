//! One process: its callers, and the misfortunes that befall them.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::join_all;
use idem_runtime::testing::{Fault, FaultyStore};
use tokio::time::{sleep, timeout};

use crate::ledger::Note;
use crate::world::{World, span};

/// How long a caller can go without being polled.
pub const LONGEST_FREEZE: Duration = Duration::from_secs(4);

/// Makes calls from two callers at once on a bad network. It then crashes, or else shuts down on a good one.
pub async fn live(world: &World) {
    let (idem, network) = world.connect();
    let callers = join_all((0..2).map(|_| idem.scope(call(world))));
    let mut life = pin!(async { tokio::join!(biased; weather(world, &network), callers) });
    if fastrand::u8(..8) == 0 {
        _ = timeout(span(20), &mut life).await;
        network.crash();
        world.ledger().note(Note::Crash);
    } else {
        life.await;
        network.heal();
        idem.shutdown().await;
    }
}

/// Random faults, and perhaps a partition that is long enough for leases to lapse.
async fn weather(world: &World, network: &FaultyStore) {
    let storm = || network.inject_random(fastrand::u64(..), world.settings.fault_percent, world.settings.longest_delay);
    storm();
    if fastrand::bool() {
        sleep(span(15)).await;
        network.inject(|_| Some(Fault::Silence));
        sleep(span(12)).await;
        storm();
    }
}

async fn call(world: &World) {
    for _ in 0..3 {
        sleep(span(8)).await;
        let mut operation = Box::pin(world.any_operation());
        // The caller freezes at some await, as a paused thread does. Then it goes on, or is dropped there.
        if fastrand::u8(..3) == 0 {
            if !is_pending_after(fastrand::u8(1..10), &mut operation).await {
                continue;
            }
            if fastrand::bool() {
                sleep(span(LONGEST_FREEZE.as_secs())).await;
            }
            if fastrand::bool() {
                world.ledger().note(Note::Cut);
                continue;
            }
        }
        operation.await;
    }
}

/// Polls `future` until it is over, or has waited this many times.
async fn is_pending_after(mut waits: u8, future: &mut (impl Future + Unpin)) -> bool {
    poll_fn(|cx| {
        if pin!(&mut *future).poll(cx).is_ready() {
            return Poll::Ready(false);
        }
        waits -= 1;
        if waits == 0 { Poll::Ready(true) } else { Poll::Pending }
    })
    .await
}
