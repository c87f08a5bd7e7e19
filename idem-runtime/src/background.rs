//! Where work runs that no caller waits for: renewing leases, settling records, freeing memory.
//!
//! It has a thread of its own, so it goes on while a body blocks its executor, and it outlives any one of the
//! application's tokio runtimes.

use std::task::{Context, Waker};

use once_cell::sync::Lazy;
use tokio::runtime::{Builder, Handle};

use crate::time::Clock;

static THREAD: Lazy<Handle> = Lazy::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().expect("idem cannot build its background runtime");
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name("idem".into())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))
        .expect("idem cannot start its background thread");
    handle
});

/// Starts `work` in place, and moves it to the background if it has to wait.
///
/// A store that answers at once has therefore been written to when this returns, also from `Drop`.
pub(crate) fn start(clock: &Clock, work: impl Future<Output = ()> + Send + 'static) {
    let handle = match clock {
        Clock::System => THREAD.clone(),
        // Paused time exists only inside the test's own runtime, and ends with it.
        #[cfg(feature = "testing")]
        Clock::Tokio(_) => match Handle::try_current() {
            Ok(handle) => handle,
            Err(_) => return,
        },
    };
    let mut work = Box::pin(work);
    if !Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed()) {
        let _entered = handle.enter();
        if work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            return;
        }
    }
    handle.spawn(work);
}
