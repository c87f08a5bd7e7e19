//! Counting and losing the replies that pass a proxy.

use support::Proxy;

use super::*;

/// Makes `call`, and has `proxy` cut the connection in place of its `nth` reply, counted from 0.
pub async fn losing_reply<F: Future>(proxy: &Proxy, nth: usize, call: F) -> F::Output {
    let (mut call, mut fatal) = (pin!(call), Some(proxy.round_trips() + nth));
    // The proxy runs on this thread, so it cannot relay anything during a poll.
    let watched = std::future::poll_fn(|context| {
        if fatal.take_if(|fatal| *fatal == proxy.round_trips()).is_some() {
            proxy.lose_next_reply();
        }
        call.as_mut().poll(context)
    });
    watched.await
}

/// How many round trips `call` takes.
pub async fn round_trips(proxy: &Proxy, call: impl Future<Output = Ran>) -> usize {
    let before = proxy.round_trips();
    call.await.unwrap();
    proxy.round_trips() - before
}

/// A connection through `url` that has prepared the statements of [`place`], and how many round trips a first call
/// then takes. It has placed the items `item` and `item + 1`.
pub async fn warm<C: Db>(proxy: &Proxy, url: &str, item: i64) -> (C, usize) {
    let mut db = C::connect(url).await.unwrap();
    place(&mut db, item).await.unwrap();
    let trips = round_trips(proxy, place(&mut db, item + 1)).await;
    (db, trips)
}
