//! The queue in which steps wait for the connection.
//!
//! There is no timer: a lone step leaves at once, and steps form a batch only while earlier ones are under way.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::RwLock;
use redis::Value;
use tokio::runtime::{self, Handle};
use tokio::sync::{mpsc, oneshot};

use super::batch::Job;
use super::link::Link;
use super::server::Server;
use crate::error::{Error, StoreError};

/// With two, the server works on one batch while this process works on the other.
const BATCHES_IN_FLIGHT: usize = 2;
const MOST_JOBS: usize = 128;
const MOST_BYTES: usize = 1 << 20;

type Caller = oneshot::Sender<Result<Value, StoreError>>;
type Queue = mpsc::UnboundedSender<(Job, Caller)>;

/// One lane for each tokio runtime that uses the store, because a connection ends with the runtime that made it.
pub(super) struct Lanes {
    server: Arc<Server>,
    queues: RwLock<Vec<(runtime::Id, Queue)>>,
}

impl Lanes {
    pub async fn open(server: Server) -> Result<Self, Error> {
        let server = Arc::new(server);
        let link = Link::open(server.clone()).await?;
        Ok(Self { server, queues: RwLock::new(vec![start(link)]) })
    }

    pub async fn run(&self, job: Job) -> Result<Value, StoreError> {
        let (caller, answer) = oneshot::channel();
        self.enqueue(Handle::try_current().map_err(StoreError::lasting)?.id(), job, caller);
        answer.await.unwrap_or_else(|_| Err(StoreError::unsure("the tokio runtime is shutting down")))
    }

    fn enqueue(&self, here: runtime::Id, job: Job, caller: Caller) {
        let is_here = |(id, queue): &(runtime::Id, Queue)| *id == here && !queue.is_closed();
        if let Some((_, queue)) = self.queues.read().iter().find(|lane| is_here(lane)) {
            _ = queue.send((job, caller));
            return;
        }
        let mut queues = self.queues.write();
        queues.retain(|(_, queue)| !queue.is_closed());
        let index = queues.iter().position(is_here).unwrap_or_else(|| {
            queues.push(start(Link::idle(self.server.clone())));
            queues.len() - 1
        });
        _ = queues[index].1.send((job, caller));
    }
}

fn start(link: Link) -> (runtime::Id, Queue) {
    let (queue, jobs) = mpsc::unbounded_channel();
    tokio::spawn(drive(link, jobs));
    (Handle::current().id(), queue)
}

async fn drive(link: Link, mut queue: mpsc::UnboundedReceiver<(Job, Caller)>) {
    let mut batches = FuturesUnordered::new();
    let mut in_flight = 0;
    loop {
        tokio::select! {
            biased;
            Some(answered) = batches.next() => in_flight -= answered,
            first = queue.recv(), if batches.len() < BATCHES_IN_FLIGHT => {
                let Some(first) = first else { return };
                // Taking at most half of the work leaves the other half for the second batch.
                let most = (1 + queue.len() + in_flight).div_ceil(BATCHES_IN_FLIGHT).min(MOST_JOBS);
                let (jobs, callers) = gather(first, &mut queue, most);
                in_flight += jobs.len();
                batches.push(deliver(&link, jobs, callers));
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

async fn deliver(link: &Link, jobs: Vec<Job>, callers: Vec<Caller>) -> usize {
    if !jobs.is_empty() {
        match link.exchange(&jobs).await {
            Ok(answers) => callers.into_iter().zip(answers).for_each(|(caller, answer)| _ = caller.send(answer)),
            Err(error) => callers.into_iter().for_each(|caller| _ = caller.send(Err(error.clone()))),
        }
    }
    jobs.len()
}
