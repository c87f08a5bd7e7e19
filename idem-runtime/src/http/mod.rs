//! `Idempotency-Key` for any tower or axum service, after the IETF draft (-07).
//!
//! ```
//! use axum::{Router, routing::post};
//! use idem_runtime::Idem;
//! use idem_runtime::http::IdempotencyLayer;
//!
//! /// What the authentication layer, further out, has established.
//! #[derive(Clone)]
//! struct UserId(u64);
//!
//! let layer = IdempotencyLayer::per_caller(Idem::memory(), |request| {
//!     request.extensions.get::<UserId>().map(|user| user.0.to_string())
//! });
//! let app: Router = Router::new().route("/orders", post(|| async { "placed" })).layer(layer);
//! ```
//!
//! A request with a key runs its handler once. A duplicate waits for that and gets the same status, headers and
//! body, with `Idempotent-Replayed: true`. The handler goes on if its client disconnects, and it can read
//! [`Call::current`](crate::Call::current).

mod body;
mod fingerprint;
mod form;
mod identity;
mod json;
mod problem;
mod recording;
mod service;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use http::{HeaderName, Method, StatusCode};

pub use self::body::Body;
pub use self::service::{Idempotency, ResponseFuture};
use crate::key::Operation;
use crate::runtime::Idem;

/// Marks a response that was read from the store. Its value is `true`.
pub const IDEMPOTENT_REPLAYED: HeaderName = HeaderName::from_static("idempotent-replayed");

/// Runs each request that has an idempotency key once, and replays its response.
///
/// The service inside must take a request body that is `From<Bytes>`, as axum's is. For hyper's, wrap it in
/// [`Body::new`] first.
#[derive(Clone)]
#[must_use]
pub struct IdempotencyLayer(Arc<Settings>);

type Caller = dyn Fn(&Parts) -> Option<String> + Send + Sync;
type Fingerprint = dyn Fn(&Parts, &[u8]) -> Vec<u8> + Send + Sync;

#[derive(Clone)]
struct Settings {
    idem: Idem,
    operation: Operation,
    /// `None` where there is a single caller.
    caller: Option<Arc<Caller>>,
    header: HeaderName,
    methods: Vec<Method>,
    requires_key: bool,
    /// The form field that may hold the token, in token mode.
    token_field: Option<String>,
    ttl: Option<Duration>,
    wait: Option<Duration>,
    lease: Option<Duration>,
    max_request_size: usize,
    stream_patience: Duration,
    fingerprint: Option<Arc<Fingerprint>>,
    disposition: Arc<dyn Fn(&http::response::Parts) -> Disposition + Send + Sync>,
}

/// What a response does to its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    /// Duplicates get this response.
    Store,
    /// The handler had no effect, so the next request with the key runs it.
    Release,
    /// Nobody knows whether it had one. Duplicates get [`Interrupted`](crate::ErrorKind::Interrupted).
    Interrupt,
}

impl Disposition {
    /// The default. 503, and 4xx other than 408, release the key, because the handler refused. All else is stored,
    /// also 408 and the other 5xx, because the effect may have happened.
    pub fn of(status: StatusCode) -> Self {
        match status.as_u16() {
            408 => Self::Store,
            400..500 | 503 => Self::Release,
            _ => Self::Store,
        }
    }
}

impl IdempotencyLayer {
    /// Keeps each caller's keys apart. `caller` tells who sent a request, by what authentication has established and
    /// never by what the client claims. A request that has a key and no caller is refused.
    pub fn per_caller(idem: Idem, caller: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static) -> Self {
        Self::single_caller(idem).with(|settings| settings.caller = Some(Arc::new(caller)))
    }

    /// Shares keys among all requests, so whoever repeats a request gets its response. It suits a service that has
    /// one client.
    pub fn single_caller(idem: Idem) -> Self {
        Self(Arc::new(Settings {
            idem,
            operation: Operation::named("idem.http"),
            caller: None,
            header: HeaderName::from_static("idempotency-key"),
            methods: vec![Method::POST, Method::PATCH],
            requires_key: false,
            token_field: None,
            ttl: None,
            wait: None,
            lease: None,
            max_request_size: 2 << 20,
            stream_patience: Duration::from_secs(2),
            fingerprint: None,
            disposition: Arc::new(|response| Disposition::of(response.status)),
        }))
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// The operation's name. Layers with different names have separate keys. The default is `idem.http`.
    pub fn name(self, name: &'static str) -> Self {
        self.with(|settings| settings.operation = Operation::named(name))
    }

    /// The header that holds the key. The default is `Idempotency-Key`.
    pub fn header(self, header: HeaderName) -> Self {
        self.with(|settings| settings.header = header)
    }

    /// The methods to guard. The default is POST and PATCH.
    pub fn methods(self, methods: impl IntoIterator<Item = Method>) -> Self {
        self.with(|settings| settings.methods = methods.into_iter().collect())
    }

    /// Refuses a guarded request that has no key. By default it runs unprotected.
    pub fn require_key(self) -> Self {
        self.with(|settings| settings.requires_key = true)
    }

    /// Requires the key to be a token from [`Idem::issue_token`], issued to the caller, or to `()` under
    /// [`single_caller`](Self::single_caller). It comes in the header, or else in the form field `field`.
    pub fn token(self, field: impl Into<String>) -> Self {
        self.require_key().with(|settings| settings.token_field = Some(field.into()))
    }

    /// How long a response is replayed. The default is 24 hours.
    pub fn ttl(self, ttl: Duration) -> Self {
        self.with(|settings| settings.ttl = Some(ttl))
    }

    /// How long a duplicate waits for the first request, before it gets 409. The default is ten seconds.
    pub fn wait(self, wait: Duration) -> Self {
        self.with(|settings| settings.wait = Some(wait))
    }

    /// How long a silent server counts as alive. The default is ten seconds.
    pub fn lease(self, lease: Duration) -> Self {
        self.with(|settings| settings.lease = Some(lease))
    }

    /// The largest body that a guarded request may have, in bytes. The default is 2 MiB.
    ///
    /// The limit for responses is the runtime's [`max_result_size`](crate::Builder::max_result_size).
    pub fn max_request_size(self, bytes: usize) -> Self {
        self.with(|settings| settings.max_request_size = bytes)
    }

    /// How long a streamed response has to end, if it is to be stored. The default is two seconds.
    ///
    /// The first caller gets each chunk as it comes, either way.
    pub fn stream_patience(self, patience: Duration) -> Self {
        self.with(|settings| settings.stream_patience = patience)
    }

    /// Replaces what a duplicate must repeat. The default is the method, the path, the query and the body, where a
    /// JSON body counts by its value and a multipart one by its fields.
    pub fn fingerprint(self, fingerprint: impl Fn(&Parts, &[u8]) -> Vec<u8> + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.fingerprint = Some(Arc::new(fingerprint)))
    }

    /// Replaces [`Disposition::of`]. An error of the inner service, and a panic, always count as interruptions.
    pub fn disposition(self, decide: impl Fn(&http::response::Parts) -> Disposition + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.disposition = Arc::new(decide))
    }
}

impl<S> tower_layer::Layer<S> for IdempotencyLayer {
    type Service = Idempotency<S>;

    fn layer(&self, inner: S) -> Idempotency<S> {
        Idempotency { inner, layer: self.clone() }
    }
}

impl fmt::Debug for IdempotencyLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { operation, header, methods, .. } = &*self.0;
        let mut layer = f.debug_struct("IdempotencyLayer");
        layer.field("name", &operation.name).field("header", header).field("methods", methods).finish_non_exhaustive()
    }
}
