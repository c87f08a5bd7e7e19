//! The queue in which steps wait for a server, so that many can share one round trip.
//!
//! There is no timer: a lone step leaves at once, and steps form a batch only while earlier ones are under way.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::RwLock;
use tokio::runtime::{self, Handle};
use tokio::sync::{mpsc, oneshot};

use super::{Answer, Reply, Store, Stored, Tally, Usage, Write};
use crate::error::StoreError;
use crate::id::CallId;

/// With two, the server works on one batch while this process works on the other.
const BATCHES_IN_FLIGHT: usize = 2;
const MOST_JOBS: usize = 128;
const MOST_BYTES: usize = 1 << 20;

pub(super) enum Job {
    Write(Write),
    Read(CallId),
    Tally(Tally),
}

impl Job {
    /// The record that it is about.
    pub fn id(&self) -> CallId {
        match self {
            Self::Write(write) => write.id(),
            Self::Read(id) => *id,
            Self::Tally(tally) => tally.counter(),
        }
    }

    /// About how many bytes it takes to send.
    pub fn size(&self) -> usize {
        128 + if let Self::Write(write) = self { write.record().len() } else { 0 }
    }
}

/// The answer to a [`Job`]. That to a read is [`Answer::Found`].
pub(super) enum Done {
    Record(Answer),
    Usage(Usage),
}

/// One answer for each job, in order.
pub(super) type Answers = Vec<Result<Done, StoreError>>;

/// A way to a server, for the use of one tokio runtime.
pub(super) trait Link: Send + Sync + 'static {
    /// Another link to the same server, for the current runtime. It connects when it is first used.
    fn sibling(&self) -> Self;

    /// Applies `jobs`, in any order and in bounded time.
    fn exchange(&self, jobs: &[Job]) -> impl Future<Output = Result<Answers, StoreError>> + Send;
}

type Caller = oneshot::Sender<Result<Done, StoreError>>;
type Queue = mpsc::UnboundedSender<(Job, Caller)>;

/// A store with one lane for each tokio runtime that uses it, because a connection ends with the runtime that made it.
pub(super) struct Lanes<L>(Arc<Shared<L>>);

struct Shared<L> {
    first: Arc<L>,
    queues: RwLock<Vec<(runtime::Id, Queue)>>,
}

impl<L: Link> Lanes<L> {
    /// Starts with `link`, which the current runtime has made.
    pub fn new(link: Arc<L>) -> Self {
        Self(Arc::new(Shared { queues: RwLock::new(vec![start(link.clone())]), first: link }))
    }

    fn run<T: 'static>(&self, job: Job, pick: fn(Done) -> Option<T>) -> Reply<T> {
        let lanes = self.0.clone();
        Reply::later(async move {
            let (caller, answer) = oneshot::channel();
            lanes.enqueue(Handle::try_current().map_err(StoreError::lasting)?.id(), job, caller);
            let done = answer.await.map_err(|_| StoreError::unsure("the tokio runtime is shutting down"))??;
            pick(done).ok_or_else(|| StoreError::unsure("the server gave an answer of the wrong kind"))
        })
    }
}

impl<L: Link> Store for Lanes<L> {
    fn write(&self, write: &Write) -> Reply<Answer> {
        self.run(Job::Write(write.clone()), |done| if let Done::Record(answer) = done { Some(answer) } else { None })
    }

    fn read(&self, id: CallId) -> Reply<Option<Stored>> {
        self.run(Job::Read(id), |done| if let Done::Record(Answer::Found(found)) = done { Some(found) } else { None })
    }

    fn tally(&self, tally: &Tally) -> Reply<Usage> {
        self.run(Job::Tally(*tally), |done| if let Done::Usage(usage) = done { Some(usage) } else { None })
    }
}

impl<L: Link> Shared<L> {
    fn enqueue(&self, here: runtime::Id, job: Job, caller: Caller) {
        let is_here = |(id, queue): &(runtime::Id, Queue)| *id == here && !queue.is_closed();
        if let Some((_, queue)) = self.queues.read().iter().find(|lane| is_here(lane)) {
            _ = queue.send((job, caller));
            return;
        }
        let mut queues = self.queues.write();
        queues.retain(|(_, queue)| !queue.is_closed());
        let index = queues.iter().position(is_here).unwrap_or_else(|| {
            queues.push(start(Arc::new(self.first.sibling())));
            queues.len() - 1
        });
        _ = queues[index].1.send((job, caller));
    }
}

fn start(link: Arc<impl Link>) -> (runtime::Id, Queue) {
    let (queue, jobs) = mpsc::unbounded_channel();
    tokio::spawn(drive(link, jobs));
    (Handle::current().id(), queue)
}

async fn drive(link: Arc<impl Link>, mut queue: mpsc::UnboundedReceiver<(Job, Caller)>) {
    let mut batches = FuturesUnordered::new();
    let (mut answered, mut in_flight) = (Vec::<Answered>::new(), 0);
    loop {
        tokio::select! {
            biased;
            Some(batch) = batches.next() => answered.push(batch),
            first = queue.recv(), if batches.len() < BATCHES_IN_FLIGHT => {
                let Some(first) = first else { return };
                // Taking at most half of the work leaves the other half for the second batch.
                let most = (1 + queue.len() + in_flight).div_ceil(BATCHES_IN_FLIGHT).min(MOST_JOBS);
                let (jobs, callers) = gather(first, &mut queue, most);
                in_flight += jobs.len();
                batches.push(exchange(&*link, jobs, callers));
            }
            // Last, so that the next batch is on its way and the server has work while the callers run.
            () = std::future::ready(()), if !answered.is_empty() => {
                in_flight -= answered.drain(..).map(Answered::deliver).sum::<usize>();
            }
        }
    }
}

/// Takes up to `most` jobs, and drops those whose caller has given up.
fn gather(
    first: (Job, Caller),
    queue: &mut mpsc::UnboundedReceiver<(Job, Caller)>,
    most: usize,
) -> (Vec<Job>, Vec<Caller>) {
    let (mut jobs, mut callers, mut bytes) = (Vec::with_capacity(most), Vec::with_capacity(most), 0);
    let queued = std::iter::once(first).chain(std::iter::from_fn(|| queue.try_recv().ok()));
    for (job, caller) in queued.filter(|(_, caller)| !caller.is_closed()).take(most) {
        bytes += job.size();
        jobs.push(job);
        callers.push(caller);
        if bytes >= MOST_BYTES {
            break;
        }
    }
    (jobs, callers)
}

struct Answered(Vec<Caller>, Result<Answers, StoreError>);

async fn exchange(link: &impl Link, jobs: Vec<Job>, callers: Vec<Caller>) -> Answered {
    Answered(callers, if jobs.is_empty() { Ok(Vec::new()) } else { link.exchange(&jobs).await })
}

impl Answered {
    /// Wakes the callers, and counts them.
    fn deliver(self) -> usize {
        let Self(callers, answers) = self;
        let count = callers.len();
        match answers {
            Ok(answers) => callers.into_iter().zip(answers).for_each(|(caller, answer)| _ = caller.send(answer)),
            Err(error) => callers.into_iter().for_each(|caller| _ = caller.send(Err(error.clone()))),
        }
        count
    }
}
