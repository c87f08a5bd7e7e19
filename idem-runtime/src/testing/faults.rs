//! An unreliable network between idem and a store.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;

use crate::error::StoreError;
use crate::id::CallId;
use crate::store::{Answer, Reply, Step, Store, Stored, Tally, Usage, Write};

/// What goes wrong with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The store says no, and does nothing.
    Refuse,
    /// The request never arrives, and the connection breaks.
    LoseRequest,
    /// The request is applied, and then the connection breaks.
    LoseReply,
    /// The request never arrives, and nothing tells the sender.
    Silence,
    /// The request takes this long to arrive, and arrives even if its sender has given up. Others overtake it.
    Delay(Duration),
    /// The request is applied at once, and its reply takes this long.
    DelayReply(Duration),
    /// The request is applied twice in a row, and the sender gets the second reply.
    Resend,
    /// The request is answered, and a copy of it arrives this much later.
    Echo(Duration),
}

/// A store behind a network that does as it is told. Clones share the network.
///
/// Give each simulated process a `FaultyStore` of its own round one inner store.
///
/// ```
/// use idem_runtime::store::{MemoryStore, Step};
/// use idem_runtime::testing::{Fault, FaultyStore};
/// use idem_runtime::{Error, ErrorKind, Idem, key};
///
/// # #[tokio::main] async fn main() {
/// let store = FaultyStore::new(MemoryStore::default());
/// let idem = Idem::builder().store(store.clone());
/// store.once(Step::Claim, Fault::LoseReply);
/// let refusal = idem.call("ship", key!("order")).run(|| async { Ok::<_, Error>(()) }).await.unwrap_err();
/// assert_eq!(refusal.kind(), ErrorKind::Store);
/// # }
/// ```
#[derive(Clone)]
pub struct FaultyStore {
    inner: Arc<dyn Store>,
    network: Arc<Mutex<Network>>,
}

type Policy = Box<dyn FnMut(Step) -> Option<Fault> + Send>;

#[derive(Default)]
struct Network {
    scripted: Vec<(Step, Fault)>,
    policy: Option<Policy>,
    crashed: bool,
    sent: HashMap<Step, usize>,
}

impl FaultyStore {
    /// Wraps `inner`. Nothing goes wrong yet.
    pub fn new(inner: impl Store) -> Self {
        Self { inner: Arc::new(inner), network: Arc::default() }
    }

    /// Makes `fault` happen to the next request of this kind that has no fault waiting for it yet.
    pub fn once(&self, step: Step, fault: Fault) {
        self.network.lock().scripted.push((step, fault));
    }

    /// From now on, `policy` decides what happens to each request.
    pub fn inject(&self, policy: impl FnMut(Step) -> Option<Fault> + Send + 'static) {
        self.network.lock().policy = Some(Box::new(policy));
    }

    /// Gives about `percent` of requests a fault of any kind, with delays of up to `longest`. The same `seed` gives
    /// the same sequence.
    pub fn inject_random(&self, seed: u64, percent: u8, longest: Duration) {
        let mut random = fastrand::Rng::with_seed(seed);
        self.inject(move |_| {
            let delay = longest.mul_f64(random.f64().powi(3));
            let faults = [
                Fault::Refuse,
                Fault::LoseRequest,
                Fault::LoseReply,
                Fault::Silence,
                Fault::Delay(delay),
                Fault::DelayReply(delay),
                Fault::Resend,
                Fault::Echo(delay),
            ];
            random.choice(faults).filter(|_| random.u8(..100) < percent)
        });
    }

    /// Removes the policy and the faults that are still waiting.
    pub fn heal(&self) {
        let mut network = self.network.lock();
        (network.scripted, network.policy) = (Vec::new(), None);
    }

    /// Simulates the death of the process: no request leaves it ever again. Those that are under way still arrive.
    /// Drop the process's calls after this, as a real crash would.
    pub fn crash(&self) {
        self.network.lock().crashed = true;
    }

    /// How many requests of this kind have been sent.
    pub fn sent(&self, step: Step) -> usize {
        self.network.lock().sent.get(&step).copied().unwrap_or(0)
    }

    fn relay<T: Send + 'static>(
        &self,
        step: Step,
        send: impl Fn(&dyn Store) -> Reply<T> + Send + Sync + 'static,
    ) -> Reply<T> {
        let Some(fault) = self.network.lock().fault_for(step) else { return send(&*self.inner) };
        let inner = self.inner.clone();
        let deliver = move || send(&*inner).within(Duration::MAX);
        let broken = || Err(StoreError::unsure("the simulated connection broke"));
        // On a task of its own, because a request that has left does not stop when its sender does.
        let journey = tokio::spawn(async move {
            match fault {
                Fault::Refuse => Err(StoreError::refused("the simulated store refused")),
                Fault::LoseRequest | Fault::Silence => broken(),
                Fault::LoseReply => deliver().await.and_then(|_| broken()),
                Fault::Delay(delay) => {
                    sleep(delay).await;
                    deliver().await
                }
                Fault::DelayReply(delay) => {
                    let answer = deliver().await;
                    sleep(delay).await;
                    answer
                }
                Fault::Resend => {
                    deliver().await?;
                    deliver().await
                }
                Fault::Echo(delay) => {
                    let answer = deliver().await;
                    tokio::spawn(async move {
                        sleep(delay).await;
                        _ = deliver().await;
                    });
                    answer
                }
            }
        });
        Reply::later(async move {
            if fault == Fault::Silence {
                std::future::pending::<()>().await;
            }
            journey.await.map_err(StoreError::unsure)?
        })
    }
}

impl Network {
    fn fault_for(&mut self, step: Step) -> Option<Fault> {
        if self.crashed {
            return Some(Fault::Silence);
        }
        *self.sent.entry(step).or_default() += 1;
        match self.scripted.iter().position(|(scripted, _)| *scripted == step) {
            Some(index) => Some(self.scripted.remove(index).1),
            None => self.policy.as_mut()?(step),
        }
    }
}

impl Store for FaultyStore {
    fn write(&self, write: &Write) -> Reply<Answer> {
        let write = write.clone();
        self.relay(write.step(), move |store| store.write(&write))
    }

    fn read(&self, id: CallId) -> Reply<Option<Stored>> {
        self.relay(Step::Read, move |store| store.read(id))
    }

    fn tally(&self, tally: &Tally) -> Reply<Usage> {
        let tally = *tally;
        self.relay(tally.step(), move |store| store.tally(&tally))
    }
}

impl fmt::Debug for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultyStore").finish_non_exhaustive()
    }
}
