//! Counts and timings, for the recorder of the `metrics` crate.

use std::time::Instant;

use crate::event::{Decision, Event};
use crate::store::{Reply, Step};

pub(crate) fn count(event: &Event) {
    let decision = match event.decision {
        Decision::Refused(kind) => kind.code(),
        Decision::Claimed => "claimed",
        Decision::TookOver => "took_over",
        Decision::Unprotected => "unprotected",
        Decision::Waiting => "waiting",
        Decision::Replayed => "replayed",
        Decision::Completed => "completed",
        Decision::ResultDropped => "result_dropped",
        Decision::Released => "released",
        Decision::Abandoned => "abandoned",
        Decision::Deferred => "deferred",
        Decision::Unrecorded => "unrecorded",
        Decision::LeaseLost => "lease_lost",
        Decision::Retrying { .. } => "retrying",
        Decision::GaveUp { .. } => "gave_up",
        Decision::Issued => "issued",
        Decision::Granted => "granted",
        Decision::Refunded => "refunded",
        Decision::Resolved => "resolved",
        Decision::Forgotten => "forgotten",
    };
    metrics::counter!("idem_decisions_total", "operation" => event.name, "decision" => decision).increment(1);
}

/// Times the request that `send` makes, until it is answered or given up.
pub(crate) fn time<T: 'static>(operation: &'static str, step: Step, send: impl FnOnce() -> Reply<T>) -> Reply<T> {
    let stopwatch = Stopwatch { operation, step, start: Instant::now() };
    match send() {
        ready @ Reply::Ready(_) => ready,
        Reply::Later(future) => Reply::later(async move {
            let _running = stopwatch;
            future.await
        }),
    }
}

struct Stopwatch {
    operation: &'static str,
    step: Step,
    start: Instant,
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let step = match self.step {
            Step::Claim => "claim",
            Step::TakeOver => "take_over",
            Step::Renew => "renew",
            Step::Complete => "complete",
            Step::Release => "release",
            Step::Abandon => "abandon",
            Step::Resolve => "resolve",
            Step::Forget => "forget",
            Step::Issue => "issue",
            Step::Read => "read",
            Step::Take => "take",
            Step::GiveBack => "give_back",
            Step::Count => "count",
        };
        metrics::histogram!("idem_store_step_seconds", "operation" => self.operation, "step" => step)
            .record(self.start.elapsed());
    }
}
