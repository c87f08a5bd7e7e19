//! Sending each step to its primary, and again to the next one. Every step is safe to apply twice.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::node::{Node, Redirect};
use super::survey::Survey;
use super::{Directory, Shard};
use crate::background;
use crate::error::{Error, StoreError};
use crate::id::CallId;
use crate::store::redis::RedisOptions;
use crate::store::redis::endpoint::Endpoint;
use crate::store::redis::server::{Server, SlotOf};
use crate::store::{Answer, Reply, Store, Stored, Tally, Usage, Write};
use crate::time::Clock;

/// The least time between two surveys, however many steps ask for one.
const SURVEY_PAUSE: Duration = Duration::from_millis(50);
/// The longest that a step waits for an answer before it doubts the layout, and then for a survey.
const LONGEST_TRUST: Duration = Duration::from_millis(500);
/// The longest pause before a step that keeps being redirected is sent again.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Router(Arc<Routes>);

struct Routes {
    options: RedisOptions,
    slot_of: Option<SlotOf>,
    /// By address: the primaries, and the nodes that redirects have named since the last survey.
    nodes: Mutex<HashMap<String, Arc<Node>>>,
    /// In the order of slots. Its receivers hear of each survey, also of one that fails.
    primaries: watch::Sender<Vec<(RangeInclusive<u16>, Arc<Node>)>>,
    /// Asks for a survey.
    doubt: Arc<Notify>,
}

impl Router {
    /// Learns the layout from `seeds`, and checks every primary.
    pub async fn connect<D: Directory>(
        directory: D,
        seeds: Vec<Endpoint>,
        options: RedisOptions,
    ) -> Result<Self, Error> {
        let mut survey = Survey::new(directory, seeds, options.timeout);
        let routes = Arc::new(Routes {
            options,
            slot_of: D::SLOT_OF,
            nodes: Mutex::default(),
            primaries: watch::Sender::default(),
            doubt: Arc::default(),
        });
        routes.adopt(survey.take().await?);
        let nodes: Vec<_> = routes.nodes.lock().values().cloned().collect();
        try_join_all(nodes.iter().map(|node| node.check())).await?;
        survey.hang_up();
        background::start(&Clock::System, follow(survey, Arc::downgrade(&routes), routes.doubt.clone()));
        Ok(Self(routes))
    }

    fn run<T: Send + 'static>(
        &self,
        id: CallId,
        step: impl Fn(&dyn Store) -> Reply<T> + Send + Sync + 'static,
    ) -> Reply<T> {
        let routes = self.0.clone();
        Reply::later(async move { routes.deliver(routes.slot_of.map_or(0, |slot_of| slot_of(id)), step).await })
    }
}

impl Store for Router {
    fn write(&self, write: &Write) -> Reply<Answer> {
        let write = write.clone();
        self.run(write.id(), move |node| node.write(&write))
    }

    fn read(&self, id: CallId) -> Reply<Option<Stored>> {
        self.run(id, move |node| node.read(id))
    }

    fn tally(&self, &tally: &Tally) -> Reply<Usage> {
        self.run(tally.counter(), move |node| node.tally(&tally))
    }
}

/// Keeps the routes up to date for as long as they are in use.
async fn follow<D: Directory>(mut survey: Survey<D>, routes: Weak<Routes>, doubt: Arc<Notify>) {
    let mut has_warned = false;
    loop {
        sleep(SURVEY_PAUSE).await;
        _ = timeout(D::PERIOD, doubt.notified()).await;
        let Some(routes) = routes.upgrade() else { return };
        match survey.take().await {
            Ok(shards) => {
                has_warned = false;
                routes.adopt(shards);
            }
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(target: "idem", %error, "cannot learn which Redis is the primary");
                }
                routes.primaries.send_modify(|_| ());
            }
        }
    }
}

impl Routes {
    async fn deliver<T>(&self, slot: u16, step: impl Fn(&dyn Store) -> Reply<T>) -> Result<T, StoreError> {
        let deadline = Instant::now() + self.options.timeout;
        let (mut detour, mut is_unsure, mut pause) = (None, false, Duration::ZERO);
        let error = loop {
            let Some(primary) = self.primary(slot) else {
                self.doubt.notify_one();
                break StoreError::refused(format!("no node of the cluster serves slot {slot}"));
            };
            let (node, is_asking) = detour.take().unwrap_or_else(|| (primary.clone(), false));
            let error = tokio::select! {
                biased;
                answer = step(node.store(is_asking)).within(self.options.timeout) => match answer {
                    Ok(answer) => return Ok(answer),
                    Err(error) => error,
                },
                () = self.until_replaced(slot, &primary) => StoreError::unsure("the primary was replaced"),
            };
            is_unsure |= error.is_unsure();
            match node.redirect(&error) {
                Some(Redirect::Moved(target)) => {
                    self.doubt.notify_one();
                    detour = Some((self.node(target), false));
                }
                Some(Redirect::Ask(target)) => detour = Some((self.node(target), true)),
                Some(Redirect::TryAgain) => {}
                None if !error.is_lasting() && self.is_replaced(slot, &primary).await => {}
                None => break error,
            }
            if Instant::now() + pause >= deadline {
                break error;
            }
            if !pause.is_zero() {
                sleep(pause.mul_f64(fastrand::f64())).await;
            }
            pause = (pause * 2).clamp(Duration::from_millis(1), LONGEST_PAUSE);
        };
        Err(if is_unsure { error.after_unsure() } else { error })
    }

    fn primary(&self, slot: u16) -> Option<Arc<Node>> {
        let primaries = self.primaries.borrow();
        let (slots, node) = primaries.get(primaries.partition_point(|(slots, _)| *slots.end() < slot))?;
        slots.contains(&slot).then(|| node.clone())
    }

    /// Whether `slot` has another primary than `node`, after a survey if need be.
    async fn is_replaced(&self, slot: u16, node: &Arc<Node>) -> bool {
        let is_replaced = || self.primary(slot).is_some_and(|primary| !Arc::ptr_eq(&primary, node));
        let mut surveys = self.primaries.subscribe();
        if !is_replaced() {
            self.doubt.notify_one();
            _ = timeout(self.trust(), surveys.changed()).await;
        }
        is_replaced()
    }

    /// A primary that hangs gives no error, so its silence has to raise the doubt.
    async fn until_replaced(&self, slot: u16, node: &Arc<Node>) {
        loop {
            sleep(self.trust()).await;
            if self.is_replaced(slot, node).await {
                return;
            }
        }
    }

    fn trust(&self) -> Duration {
        (self.options.timeout / 4).min(LONGEST_TRUST)
    }

    fn node(&self, endpoint: Endpoint) -> Arc<Node> {
        let mut nodes = self.nodes.lock();
        let entry = nodes.entry(endpoint.to_string());
        entry.or_insert_with(|| Node::new(Server::new(endpoint, self.options.clone(), self.slot_of)).into()).clone()
    }

    fn adopt(&self, mut shards: Vec<Shard>) {
        shards.sort_by_key(|shard| *shard.slots.start());
        let route = |Shard { slots, primary, is_replicated }| {
            let node = self.node(primary);
            node.server.is_replicated.fetch_or(is_replicated, Relaxed);
            (slots, node)
        };
        self.primaries.send_replace(shards.into_iter().map(route).collect());
        // What only this map holds is neither a primary nor the target of a step under way.
        self.nodes.lock().retain(|_, node| Arc::strong_count(node) > 1);
    }
}
