//! Waiting for replicas, so that a failover does not lose the claim under which a body runs.
//!
//! Only the steps that let a body start have to wait. Losing any other one makes idem refuse a call, never repeat it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::{Cmd, InfoDict, Value};

use super::{RedisOptions, batch};
use crate::error::StoreError;
use crate::store::lanes::{Done, Job};
use crate::store::{Answer, Step};

/// How long a count of the replicas is trusted.
const RECOUNT_AFTER: Duration = Duration::from_secs(1);

/// What one connection knows of its server's replicas.
pub(super) struct Replicas {
    min: Option<usize>,
    /// From the primary, a replica that has died looks like one that is cut off and about to be promoted. So the
    /// default does not drop back to none.
    is_replicated: Arc<AtomicBool>,
    patience: Duration,
    count: Mutex<Count>,
}

struct Count {
    responsive: usize,
    taken: Instant,
}

impl Replicas {
    pub fn new(options: &RedisOptions, is_replicated: Arc<AtomicBool>, info: &InfoDict) -> Self {
        // `WAIT` blocks the connection. Two batches may wait in turn, and the second still answers in time.
        let patience = (options.timeout / 3).max(Duration::from_millis(1));
        let count = Mutex::new(Count { responsive: 0, taken: Instant::now() });
        let replicas = Self { min: options.min_replicas, is_replicated, patience, count };
        replicas.count(info);
        replicas
    }

    pub fn required(&self) -> usize {
        self.min.unwrap_or_else(|| self.is_replicated.load(Relaxed).into())
    }

    /// The command to send along with `jobs`, if they need a new count. Its reply is for [`Self::count`].
    pub fn recount(&self, jobs: &[Job]) -> Option<Cmd> {
        let is_stale = || {
            let count = self.count.lock();
            count.responsive < self.required() || count.taken.elapsed() > RECOUNT_AFTER
        };
        (self.min != Some(0) && jobs.iter().any(admits_a_body) && is_stale())
            .then(|| redis::cmd("INFO").arg("replication").take())
    }

    pub fn count(&self, info: &InfoDict) {
        let lines = (0..).map_while(|index| info.get::<String>(&format!("slave{index}")));
        let lags: Vec<_> = lines.filter_map(|line| lag(&line)).collect();
        self.is_replicated.fetch_or(!lags.is_empty(), Relaxed);
        // An idle replica reports once a second.
        let responsive = lags.iter().filter(|&&lag| lag <= self.patience.as_secs() + 1).count();
        *self.count.lock() = Count { responsive, taken: Instant::now() };
    }

    /// The commands that wait for the steps in `won`. Their replies are for [`Self::judge`].
    ///
    /// Where the wait is sure to fail this does so at once, rather than hold up other steps on the connection.
    pub fn wait<'a>(&self, won: impl Iterator<Item = (&'a Job, &'a Done)>) -> Result<Vec<Cmd>, StoreError> {
        self.suffice()?;
        // `WAIT` covers what its own connection has written, and a claim that finds itself has written nothing.
        let found = won.filter(|(_, done)| matches!(done, Done::Record(Answer::Found(_))));
        let wait = redis::cmd("WAIT").arg(self.required()).arg(self.patience.as_millis()).take();
        Ok(found.map(|(job, _)| batch::touch(job.id())).chain([wait]).collect())
    }

    pub fn judge(&self, mut replies: Vec<Value>) -> Result<(), StoreError> {
        let acknowledged = replies.pop().unwrap_or(Value::Nil);
        match (replies.into_iter().find(|touched| *touched != Value::Int(1)), acknowledged) {
            (None, Value::Int(replicas)) => {
                let replicas = replicas.try_into().unwrap_or(0);
                self.count.lock().responsive = replicas;
                self.compare(replicas)
            }
            (Some(error @ Value::ServerError(_)), _) | (_, error @ Value::ServerError(_)) => {
                Err(batch::failure(error).while_doing("cannot wait for replicas").after_unsure())
            }
            _ => Err(StoreError::unsure("the claim was gone before it could be replicated")),
        }
    }

    /// Whether there were enough when they were last counted or waited for.
    pub fn suffice(&self) -> Result<(), StoreError> {
        self.compare(self.count.lock().responsive)
    }

    fn compare(&self, replicas: usize) -> Result<(), StoreError> {
        let required = self.required();
        if replicas >= required {
            return Ok(());
        }
        Err(StoreError::unsure(format!(
            "{replicas} of {required} required replicas answered in time, so a failover could lose this call \
             (bring a replica back, or accept the risk with a lower `min_replicas`)"
        )))
    }
}

/// The seconds since a replica was heard from, unless it is still in its first sync or is a backup tool.
fn lag(line: &str) -> Option<u64> {
    let field = |name| line.split(',').find_map(|field| field.strip_prefix(name));
    (field("state=")? == "online" && field("port=")? != "0").then_some(field("lag=")?.parse().ok()?)
}

fn admits_a_body(job: &Job) -> bool {
    match job {
        Job::Write(write) => matches!(write.step(), Step::Claim | Step::TakeOver),
        Job::Tally(tally) => tally.step() == Step::Take,
        Job::Read(_) => false,
    }
}

/// Whether a body may start on the strength of `done`.
pub(super) fn is_won(job: &Job, done: &Done) -> bool {
    admits_a_body(job)
        && match (job, done) {
            (_, Done::Usage(usage)) => usage.granted,
            (Job::Write(claim), Done::Record(Answer::Found(Some(found)))) => found.record == claim.record(),
            (_, Done::Record(answer)) => matches!(answer, Answer::Written { .. }),
        }
}
