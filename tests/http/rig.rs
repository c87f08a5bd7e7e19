//! A server on loopback, a client for it, and a handler that counts.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
pub use std::time::Duration;

pub use axum::Router;
pub use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Request, Response, request};
pub use axum::http::{Method, StatusCode};
pub use axum::routing::any;
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
pub use idem_runtime::http::{Disposition, IdempotencyLayer};
use idem_runtime::{Builder, Decision, Event};
pub use idem_runtime::{Call, Idem};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{RwLock, watch};
use tokio::task::JoinHandle;

/// Runs a test on the memory store and on Redis.
macro_rules! on_both_stores {
    ($test:ident) => {
        mod $test {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn memory() {
                $crate::rig::bounded(super::$test($crate::rig::Site::on("memory://").await)).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs Redis"]
            async fn redis() {
                let server = support::Redis::start();
                $crate::rig::bounded(super::$test($crate::rig::Site::on(&server.url()).await)).await;
            }
        }
    };
}

pub async fn bounded(test: impl Future<Output = ()>) {
    tokio::time::timeout(Duration::from_mins(1), Box::pin(test)).await.expect("the test hangs");
}

/// A runtime, and the effects of the handlers that use it.
#[derive(Clone)]
pub struct Site {
    pub idem: Idem,
    /// Handlers wait for this after their effect.
    pub gate: Arc<RwLock<()>>,
    runs: Arc<AtomicUsize>,
    decisions: watch::Receiver<Vec<Decision>>,
}

impl Site {
    pub async fn on(url: &str) -> Self {
        Self::with(Idem::builder().store_timeout(Duration::from_secs(30)), url).await
    }

    pub async fn with(builder: Builder, url: &str) -> Self {
        let (journal, decisions) = watch::channel(Vec::new());
        let builder = builder.observer(move |event: &Event| journal.send_modify(|all| all.push(event.decision)));
        Self { idem: builder.connect(url).await.unwrap(), gate: Arc::default(), runs: Arc::default(), decisions }
    }

    /// Callers are told apart by the header `x-user`.
    pub fn layer(&self) -> IdempotencyLayer {
        let user = |request: &request::Parts| Some(request.headers.get("x-user")?.to_str().ok()?.to_owned());
        IdempotencyLayer::per_caller(self.idem.clone(), user).wait(Duration::from_secs(30))
    }

    /// Has the effect, and returns its number.
    pub async fn effect(&self) -> usize {
        let run = self.runs.fetch_add(1, SeqCst) + 1;
        drop(self.gate.read().await);
        run
    }

    pub fn runs(&self) -> usize {
        self.runs.load(SeqCst)
    }

    pub async fn until(&self, count: usize, decision: Decision) {
        let seen = |all: &Vec<Decision>| all.iter().filter(|it| **it == decision).count() >= count;
        self.decisions.clone().wait_for(seen).await.unwrap();
    }

    /// Every path and method has the effect, and answers with what `respond` makes of its number.
    pub fn routes<R: axum::response::IntoResponse + 'static>(
        &self,
        respond: impl Fn(usize) -> R + Clone + Send + Sync + 'static,
    ) -> Router {
        let site = self.clone();
        Router::new().route("/{*path}", any(async move || respond(site.effect().await)))
    }

    /// Serves `run 1`, `run 2` and so on behind `layer`.
    pub async fn serve(&self, layer: IdempotencyLayer) -> Server {
        Server::of(self.routes(|run| format!("run {run}")).layer(layer)).await
    }
}

pub struct Server {
    pub address: SocketAddr,
    pub task: JoinHandle<()>,
}

impl Server {
    pub async fn of(app: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self {
            address: listener.local_addr().unwrap(),
            task: tokio::spawn(async { axum::serve(listener, app).await.unwrap() }),
        }
    }

    /// A POST by Ann, without a key.
    pub fn post(&self, path: &str) -> Draft {
        let request = Request::post(path).header("host", "shop.test").header("x-user", "ann");
        Draft { address: self.address, request, body: Body::empty() }
    }

    /// A POST by Ann to `/orders`.
    pub fn keyed(&self, key: &str) -> Draft {
        self.post("/orders").header("idempotency-key", key)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A request. Awaiting it sends it on a connection of its own.
pub struct Draft {
    address: SocketAddr,
    request: request::Builder,
    body: Body,
}

impl Draft {
    pub fn header(self, name: &str, value: impl AsRef<[u8]>) -> Self {
        Self { request: self.request.header(name, value.as_ref()), ..self }
    }

    pub fn by(mut self, user: Option<&str>) -> Self {
        self.request.headers_mut().unwrap().remove("x-user");
        user.into_iter().fold(self, |draft, user| draft.header("x-user", user))
    }

    pub fn to(self, method: Method, path: &str) -> Self {
        Self { request: self.request.method(method).uri(path), ..self }
    }

    pub fn body(self, media_type: &str, body: impl Into<Body>) -> Self {
        Self { body: body.into(), ..self.header("content-type", media_type) }
    }

    pub fn json(self, text: &str) -> Self {
        self.body("application/json", text.to_owned())
    }

    /// Returns as soon as the response's head is there.
    pub async fn open(self) -> hyper::Result<Response<hyper::body::Incoming>> {
        let stream = TokioIo::new(TcpStream::connect(self.address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        sender.send_request(self.request.body(self.body).unwrap()).await
    }
}

impl IntoFuture for Draft {
    type Output = Answer;
    type IntoFuture = futures_util::future::BoxFuture<'static, Answer>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            let (head, body) = self.open().await.unwrap().into_parts();
            let body = body.collect().await.unwrap();
            Answer {
                status: head.status.as_u16(),
                headers: head.headers,
                trailers: body.trailers().cloned(),
                body: body.to_bytes(),
            }
        })
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub trailers: Option<HeaderMap>,
    pub body: Bytes,
}

impl Answer {
    pub fn is_replay(&self) -> bool {
        self.headers.get("idempotent-replayed").is_some_and(|value| value == "true")
    }

    /// The body, with a mark on a replay; or else the status and code of a problem.
    pub fn told(&self) -> String {
        if self.headers.get("content-type").is_some_and(|it| it == "application/problem+json") {
            return format!("{} {}", self.status, self.json()["code"].as_str().unwrap());
        }
        format!("{}{}", String::from_utf8_lossy(&self.body), if self.is_replay() { " again" } else { "" })
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}
