//! [`Idem`]: a store, its settings, and what this process is doing with it.

mod builder;
mod leases;
mod lines;
mod pending;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use once_cell::sync::OnceCell;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::{Instrument, Span};

pub use builder::Builder;
use builder::Settings;
use leases::Keeper;
pub(crate) use lines::Place;
pub(crate) use pending::LONGEST_PAUSE;

use crate::error::{Error, ErrorKind, StoreError};
use crate::event::{Decision, Event};
use crate::id::{CallId, Digest};
use crate::record::Record;
use crate::store::{Answer, Reply, Step, Store, Stored, Tally, Usage, Within, Write};
use crate::time::{Clock, Millis};

pub(crate) const DEFAULT_MAX_RESULT_SIZE: usize = 1 << 20;

static INSTALLED: OnceCell<Arc<Runtime>> = OnceCell::new();

tokio::task_local! {
    static SCOPED: Option<Idem>;
}

/// The runtime that annotated functions run on. Clones are cheap, and share everything.
///
/// A call uses the one that its `runtime` option names, else the one in [`scope`](Self::scope), else the
/// [installed](Self::install) one. With none of them it fails with [`NotInstalled`](ErrorKind::NotInstalled).
#[derive(Clone)]
pub struct Idem(Shared);

#[derive(Clone)]
enum Shared {
    Counted(Arc<Runtime>),
    /// Lives for ever, so that calls on many threads do not contend for one reference count.
    Installed(&'static Arc<Runtime>),
}

impl Deref for Shared {
    type Target = Arc<Runtime>;

    #[inline]
    fn deref(&self) -> &Arc<Runtime> {
        match self {
            Self::Counted(runtime) => runtime,
            Self::Installed(runtime) => runtime,
        }
    }
}

struct Runtime {
    store: Box<dyn Store>,
    settings: Settings,
    leases: leases::Leases,
    lines: lines::Lines,
    keeper: Keeper,
    /// Detached calls and pending records.
    tasks: TaskTracker,
    pending: AtomicUsize,
}

impl Idem {
    /// A runtime whose records live in this process's memory, and end with it.
    pub fn memory() -> Self {
        Self::builder().memory()
    }

    /// Connects to the store at `url` with default settings. See [`Builder::connect`].
    pub async fn connect(url: impl AsRef<str>) -> Result<Self, Error> {
        Self::builder().connect(url).await
    }

    /// Starts a runtime with settings of your own.
    pub fn builder() -> Builder {
        Builder::default()
    }

    fn new(store: Box<dyn Store>, settings: Settings) -> Self {
        let runtime = Arc::new(Runtime {
            store,
            settings,
            leases: leases::Leases::default(),
            lines: lines::Lines::default(),
            keeper: Keeper::default(),
            tasks: TaskTracker::new(),
            pending: AtomicUsize::new(0),
        });
        // A closed tracker still takes tasks. It only lets `wait` return whenever there are none.
        runtime.tasks.close();
        Keeper::start(&runtime);
        Self(Shared::Counted(runtime))
    }

    /// Makes this the runtime of the whole process. Installing a different one later is a
    /// [`Config`](ErrorKind::Config) error.
    pub fn install(&self) -> Result<(), Error> {
        if Arc::ptr_eq(INSTALLED.get_or_init(|| Arc::clone(&self.0)), &self.0) {
            Ok(())
        } else {
            Err(Error::config("another idem runtime is installed already; install one at start-up, or use `scope`"))
        }
    }

    /// Makes this the runtime of `future` and of the calls that it detaches. Tasks that it spawns do not inherit it.
    pub fn scope<F: IntoFuture>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        SCOPED.scope(Some(self.clone()), future.into_future())
    }

    /// The runtime in scope, else the installed one.
    #[inline]
    pub fn current() -> Result<Self, Error> {
        Self::find().ok_or_else(|| ErrorKind::NotInstalled.into())
    }

    /// Waits until no detached call is running and no record is waiting for the store's acknowledgement.
    ///
    /// That lasts as long as a store is down, so put a timeout round it. The runtime stays usable.
    pub async fn shutdown(&self) {
        self.0.tasks.wait().await;
    }

    #[inline]
    pub(crate) fn find() -> Option<Self> {
        let installed = || INSTALLED.get().map(|runtime| Self(Shared::Installed(runtime)));
        SCOPED.try_with(Clone::clone).ok().flatten().or_else(installed)
    }

    /// Announces work that may go on without its caller. From now on `shutdown` waits for it.
    #[inline]
    pub(crate) fn errand(&self) -> Errand {
        Errand {
            scope: SCOPED.try_with(Clone::clone).ok().flatten(),
            span: Span::current(),
            token: self.0.tasks.token(),
        }
    }

    #[inline]
    pub(crate) fn write(&self, name: &'static str, write: &Write) -> Within<Answer> {
        self.ask(name, write.step(), || self.0.store.write(write))
    }

    pub(crate) fn tally(&self, name: &'static str, tally: &Tally) -> Within<Usage> {
        self.ask(name, tally.step(), || self.0.store.tally(tally))
    }

    pub(crate) async fn read(&self, name: &'static str, id: CallId) -> Result<Option<Record>, StoreError> {
        self.ask(name, Step::Read, || self.0.store.read(id)).await?.map(Stored::parse).transpose()
    }

    /// Every request to the store goes through here, on behalf of the operation `name`.
    #[inline]
    #[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
    fn ask<T: 'static>(&self, name: &'static str, step: Step, send: impl FnOnce() -> Reply<T>) -> Within<T> {
        #[cfg(feature = "metrics")]
        let send = || crate::metrics::time(name, step, send);
        send().timed(self.store_timeout())
    }

    #[inline]
    pub(crate) fn report(&self, name: &'static str, call_id: Option<CallId>, decision: Decision) {
        report(Some(self), name, call_id, decision);
    }

    #[inline]
    pub(crate) fn namespace(&self) -> Digest {
        self.0.settings.namespace
    }

    #[inline]
    pub(crate) fn store_timeout(&self) -> Duration {
        self.0.settings.store_timeout
    }

    #[inline]
    pub(crate) fn max_result_size(&self) -> usize {
        self.0.settings.max_result_size
    }

    #[inline]
    pub(crate) fn token_lifetime(&self) -> Millis {
        self.0.settings.token_lifetime
    }

    /// The SQLite file that holds the store, if one does.
    #[cfg(feature = "sql")]
    pub(crate) fn file(&self) -> Option<&str> {
        self.0.settings.file.as_deref()
    }

    #[inline]
    pub(crate) fn clock(&self) -> &Clock {
        &self.0.settings.clock
    }
}

/// What a task that goes on for a caller takes from it.
pub(crate) struct Errand {
    scope: Option<Idem>,
    span: Span,
    token: TaskTrackerToken,
}

impl Errand {
    /// Runs `work` on a task of its own.
    pub fn spawn<F: Future<Output: Send> + Send + 'static>(self, work: F) -> JoinHandle<F::Output> {
        tokio::spawn(async move {
            let _token = self.token;
            SCOPED.scope(self.scope, work.instrument(self.span)).await
        })
    }
}

/// Sends a decision to `tracing`, and to the observer if there is a runtime.
#[inline]
pub(crate) fn report(idem: Option<&Idem>, name: &'static str, call_id: Option<CallId>, decision: Decision) {
    let event = Event { name, call_id, decision };
    event.trace();
    #[cfg(feature = "metrics")]
    crate::metrics::count(&event);
    if let Some(observer) = idem.and_then(|idem| idem.0.settings.observer.as_ref()) {
        observer.observe(&event);
    }
}

impl fmt::Debug for Idem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.settings.describe(&mut f.debug_struct("Idem"))
    }
}
