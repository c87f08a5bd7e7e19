//! What a body can learn about the call that runs it.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::id::{self, CallId, Digest, Owner};
use crate::key::Operation;
use crate::runtime::Idem;

scoped_tls::scoped_thread_local!(static FRAME: Frame);

tokio::task_local! {
    static REPLAYED: Cell<bool>;
}

/// The call whose body is running.
///
/// ```
/// use idem_runtime::{Call, retryable};
///
/// #[retryable]
/// async fn charge(cents: u64) -> std::io::Result<()> {
///     let call = Call::current().expect("this is the body of a call");
///     println!("Idempotency-Key: {} (attempt {})", call.id(), call.attempt());
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Call {
    id: CallId,
    attempt: u32,
    tenure: Option<Tenure>,
}

impl Call {
    /// The innermost call that this code runs in. A task that a body spawns is in none, so pass it the `Call`.
    pub fn current() -> Option<Self> {
        Frame::with_current(|frame| Self { id: frame.id(), attempt: frame.attempt, tenure: frame.tenure.clone() })
    }

    /// The idempotency key to send downstream. It is the same across attempts and duplicates.
    ///
    /// A call that has no key of its own derives its id from the enclosing call's id, its function's name, and how
    /// many times that run has called the function. Where there is no enclosing call the id is random.
    pub fn id(&self) -> CallId {
        self.id
    }

    /// Which attempt this is, counted from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Whether an earlier run with this key was interrupted, and may have had its effect.
    pub fn is_rerun(&self) -> bool {
        self.tenure.as_ref().is_some_and(|tenure| tenure.rerun)
    }

    /// Whether the key may no longer be this call's: the store has not confirmed the lease in time, the record was
    /// taken over or settled, or the call is over. A long body can check this before a step that cannot be undone.
    pub fn lease_lost(&self) -> bool {
        self.tenure.as_ref().is_some_and(|tenure| !tenure.idem.holds(tenure.id, tenure.owner))
    }
}

/// The lease under which a body runs.
#[derive(Clone, Debug)]
pub(crate) struct Tenure {
    pub idem: Idem,
    pub id: CallId,
    pub owner: Owner,
    pub rerun: bool,
}

/// What the attempts of one call share. The call's future owns it, and lends it to the thread during each poll.
#[derive(Clone)]
pub(crate) struct Frame {
    identity: Cell<Identity>,
    attempt: u32,
    tenure: Option<Tenure>,
    /// Boxed because most frames have none.
    kin: RefCell<Option<Box<Kin>>>,
}

#[derive(Clone, Copy)]
enum Identity {
    Known(CallId),
    Derived { parent_and_name: Digest, ordinal: u32 },
    Random,
}

#[derive(Clone, Default)]
struct Kin {
    /// The keys that enclosing calls hold.
    ancestors: Vec<CallId>,
    /// How often this run has called each function that has no key.
    children: Vec<(Digest, u32)>,
}

impl Frame {
    #[inline]
    fn with_current<R>(read: impl FnOnce(&Self) -> R) -> Option<R> {
        FRAME.is_set().then(|| FRAME.with(read))
    }

    #[inline]
    fn new(identity: Identity, tenure: Option<Tenure>, kin: Option<Box<Kin>>) -> Self {
        Self { identity: identity.into(), attempt: 0, tenure, kin: kin.into() }
    }

    /// The frame of a call that has a key.
    #[inline]
    pub fn keyed(id: CallId) -> Self {
        Self::new(Identity::Known(id), None, Self::with_current(|parent| Box::new(parent.kin_of_child())))
    }

    /// The frame of a call that has no key.
    #[inline]
    pub fn keyless(operation: impl FnOnce() -> Operation) -> Self {
        Self::with_current(|parent| parent.child(operation().digest))
            .unwrap_or_else(|| Self::new(Identity::Random, None, None))
    }

    /// Whether this call was made from inside the body that holds `id`.
    pub fn is_inside(&self, id: CallId) -> bool {
        self.kin.borrow().as_ref().is_some_and(|kin| kin.ancestors.contains(&id))
    }

    /// A copy with the same id, for an attempt that runs on another task.
    pub fn fork(&self) -> Self {
        self.id();
        self.clone()
    }

    #[inline]
    pub fn set_tenure(&mut self, tenure: Tenure) {
        self.tenure = Some(tenure);
    }

    fn child(&self, name: Digest) -> Self {
        let ordinal = {
            let mut kin = self.kin.borrow_mut();
            let children = &mut kin.get_or_insert_default().children;
            let index = children.iter().position(|child| child.0 == name).unwrap_or_else(|| {
                children.push((name, 0));
                children.len() - 1
            });
            children[index].1 = children[index].1.wrapping_add(1);
            children[index].1
        };
        let identity = Identity::Derived { parent_and_name: id::join(*self.id().as_bytes(), name), ordinal };
        Self::new(identity, self.tenure.clone(), Some(Box::new(self.kin_of_child())))
    }

    fn kin_of_child(&self) -> Kin {
        let mut ancestors = self.kin.borrow().as_ref().map(|kin| kin.ancestors.clone()).unwrap_or_default();
        if let Identity::Known(id) = self.identity.get() {
            ancestors.push(id);
        }
        Kin { ancestors, children: Vec::new() }
    }

    pub fn id(&self) -> CallId {
        let id = match self.identity.get() {
            Identity::Known(id) => id,
            Identity::Derived { parent_and_name, ordinal } => {
                CallId::from_bytes(id::digest(&[b"child:", &parent_and_name, &ordinal.to_le_bytes()]))
            }
            Identity::Random => CallId::random(),
        };
        self.identity.set(Identity::Known(id));
        id
    }

    #[inline]
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Starts the next attempt, which counts the calls that it makes from the beginning.
    #[inline]
    pub fn advance(&mut self) {
        self.attempt = self.attempt.saturating_add(1);
        if let Some(kin) = self.kin.get_mut() {
            kin.children.clear();
        }
    }

    /// Makes and polls the future of `body` with this as the current frame.
    #[inline]
    pub fn enter<B: FnOnce() -> F, F: Future>(&mut self, body: B) -> Entered<'_, F> {
        Entered { future: FRAME.set(self, body), frame: self }
    }
}

pin_project_lite::pin_project! {
    /// A future that runs in a frame.
    pub struct Entered<'a, F> {
        frame: &'a mut Frame,
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Entered<'_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        FRAME.set(this.frame, || this.future.poll(cx))
    }
}

/// A call's value, and where it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome<T> {
    /// What the call returned.
    pub value: T,
    /// Whether it was read from the store, so that the body did not run this time.
    pub replayed: bool,
}

/// Tells whether the idempotent call in `future` was replayed. Of several calls it reports the last to end, which
/// is the outermost where they nest.
///
/// ```
/// use idem_runtime::{Error, Idem, idempotent, observed};
///
/// #[idempotent(key = "{id}")]
/// async fn ship(id: u64) -> Result<(), Error> {
///     Ok(())
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// Idem::memory().install()?;
/// assert!(!observed(ship(7)).await.replayed);
/// assert!(observed(ship(7)).await.replayed);
/// # Ok(()) }
/// ```
pub async fn observed<F: IntoFuture>(future: F) -> Outcome<F::Output> {
    let watched = async { Outcome { value: future.await, replayed: REPLAYED.with(Cell::get) } };
    let outcome = REPLAYED.scope(Cell::new(false), watched).await;
    note_replayed(outcome.replayed);
    outcome
}

/// Tells an enclosing [`observed`] how a call ended.
#[inline]
pub(crate) fn note_replayed(replayed: bool) {
    _ = REPLAYED.try_with(|cell| cell.set(replayed));
}
