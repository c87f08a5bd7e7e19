//! One request through the layer.

use std::fmt;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::sync::oneshot;
use tower_service::Service;

use super::body::{self, Body, BoxError, Chunks};
use super::problem::Problem;
use super::recording::{Limits, Recording};
use super::{Disposition, IdempotencyLayer, Settings};
use crate::call::Plan;
use crate::failure::Failure;
use crate::runtime::Errand;

/// The service that [`IdempotencyLayer`] makes.
#[derive(Clone, Debug)]
pub struct Idempotency<S> {
    pub(super) inner: S,
    pub(super) layer: IdempotencyLayer,
}

impl<S, In, Out> Service<Request<In>> for Idempotency<S>
where
    S: Service<Request<In>, Response = Response<Out>, Error: Send + 'static, Future: Send> + Clone + Send + 'static,
    In: http_body::Body<Data: Send, Error: Into<BoxError>> + From<Bytes> + Send + 'static,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future, S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let settings = &self.layer.0;
        let has_key = settings.requires_key || request.headers().contains_key(&settings.header);
        if !has_key || !settings.methods.contains(request.method()) {
            return ResponseFuture { route: Route::Unguarded { future: self.inner.call(request) } };
        }
        // This instance is the one that is ready, and its clone may not be.
        let clone = self.inner.clone();
        let (inner, layer) = (std::mem::replace(&mut self.inner, clone), self.layer.clone());
        let (sender, early) = oneshot::channel();
        let work = Some((Box::pin(layer.0.serve(inner, request, sender)) as _, settings.idem.errand()));
        ResponseFuture { route: Route::Guarded { exchange: Exchange { work, early } } }
    }
}

/// Where a request has its key.
enum Source<'a> {
    Header(std::borrow::Cow<'a, str>),
    Form(&'a str),
}

/// How a handler can end without a response to store.
enum Unstored<E> {
    Response(Box<Response<Body>>, Disposition),
    Error(E),
}

impl Settings {
    /// Returns the response, unless it has gone out through `early`.
    async fn serve<S, In, Out>(
        self: Arc<Self>,
        mut inner: S,
        request: Request<In>,
        early: oneshot::Sender<Response<Body>>,
    ) -> Result<Option<Response<Body>>, S::Error>
    where
        S: Service<Request<In>, Response = Response<Out>>,
        In: http_body::Body<Error: Into<BoxError>> + From<Bytes>,
        Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (head, body) = request.into_parts();
        let (plan, body) = match self.plan(&head, body).await {
            Ok(planned) => planned,
            Err(problem) => return Ok(Some(problem.to_response())),
        };
        let is_unsure = |ending: &Unstored<S::Error>| !matches!(ending, Unstored::Response(_, Disposition::Release));
        let mut call = plan.unsure_err(is_unsure).prepare();
        // A layer further out may hold this very key, under rules of its own.
        call.step_aside();
        let limits = Limits { size: self.idem.max_result_size(), patience: self.stream_patience };
        let disposition = &*self.disposition;
        let handler = move || async move {
            let response = inner.call(Request::from_parts(head, body.into())).await.map_err(Unstored::Error)?;
            let (head, body) = response.map(Body::new).into_parts();
            match disposition(&head) {
                Disposition::Store => Ok(Recording::of(head.into(), body, limits, early).await),
                other => Err(Unstored::Response(Response::from_parts(head, body).into(), other)),
            }
        };
        match call.attempt(handler).await.map_err(Failure::into_body) {
            Ok(outcome) => Ok(outcome.value.into_response(outcome.replayed)),
            Err(Ok(Unstored::Response(response, _))) => Ok(Some(*response)),
            Err(Ok(Unstored::Error(error))) => Err(error),
            Err(Err(refusal)) => Ok(Some(refusal.to_response())),
        }
    }

    /// Checks all that it can before it reads the body.
    async fn plan(
        &self,
        head: &Parts,
        body: impl http_body::Body<Error: Into<BoxError>>,
    ) -> Result<(Plan, Bytes), Problem> {
        let source = match (self.header_key(head)?, &self.token_field) {
            (Some(key), _) => Source::Header(key),
            (None, Some(field)) => Source::Form(field),
            (None, None) => return Err(self.missing_key()),
        };
        let owner = self.owner(head)?;
        let body = self.read(body).await?;
        let key = match source {
            Source::Header(key) => owner.part(&key),
            Source::Form(field) => owner.part(&self.form_key(field, head, &body)?),
        };
        let mut plan = self.compare(Plan::new(Some(self.idem.clone()), self.operation, key), head, &body);
        if self.token_field.is_some() {
            plan = plan.token();
        }
        let plan = self.ttl.into_iter().fold(plan, Plan::ttl);
        let plan = self.wait.into_iter().fold(plan, Plan::wait);
        Ok((self.lease.into_iter().fold(plan, Plan::lease), body))
    }

    async fn read(&self, body: impl http_body::Body<Error: Into<BoxError>>) -> Result<Bytes, Problem> {
        let limit = self.max_request_size;
        let too_large = || {
            Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "request_too_large",
                format!("the request's body is over {limit} bytes"),
            )
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let (mut body, mut chunks) = (pin!(Limited::new(body, limit)), Chunks::new());
        while let Some(frame) = body.frame().await {
            match frame {
                Ok(frame) => {
                    let data = frame.into_data().ok().filter(Buf::has_remaining);
                    chunks.extend(data.map(|mut data| data.copy_to_bytes(data.remaining())));
                }
                Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
                Err(_) => {
                    return Err(Problem::bad_request("unreadable_body", "the request's body broke off; send it again"));
                }
            }
        }
        Ok(body::join(chunks))
    }
}

pin_project_lite::pin_project! {
    /// The response of an [`Idempotency`] service. Dropping it does not cancel a guarded handler.
    pub struct ResponseFuture<F, E: 'static> {
        #[pin]
        route: Route<F, E>,
    }
}

pin_project_lite::pin_project! {
    #[project = Taken]
    enum Route<F, E: 'static> {
        Unguarded { #[pin] future: F },
        Guarded { exchange: Exchange<E> },
    }
}

type Work<E> = BoxFuture<'static, Result<Option<Response<Body>>, E>>;

/// A guarded request. Its work is polled in place, and gets a task of its own only if it outlasts this.
struct Exchange<E: 'static> {
    work: Option<(Work<E>, Errand)>,
    early: oneshot::Receiver<Response<Body>>,
}

impl<F, E, Out> Future for ResponseFuture<F, E>
where
    F: Future<Output = Result<Response<Out>, E>>,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Output = Result<Response<Body>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().route.project() {
            Taken::Unguarded { future } => Poll::Ready(ready!(future.poll(cx)).map(|response| response.map(Body::new))),
            Taken::Guarded { exchange } => exchange.poll(cx),
        }
    }
}

impl<E> Exchange<E> {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Response<Body>, E>> {
        // Taken out while it runs, so that a panic drops it.
        let (mut work, errand) = self.work.take().expect("a response is not polled after it is ready");
        match work.as_mut().poll(cx) {
            Poll::Ready(Ok(Some(response))) => return Poll::Ready(Ok(response)),
            Poll::Ready(Err(error)) => return Poll::Ready(Err(error)),
            Poll::Ready(Ok(None)) => {}
            Poll::Pending => self.work = Some((work, errand)),
        }
        // Only the work sends on this, and it has just been polled.
        let Ok(response) = self.early.try_recv() else { return Poll::Pending };
        self.detach();
        Poll::Ready(Ok(response))
    }

    fn detach(&mut self) {
        if let Some((work, errand)) = self.work.take()
            && tokio::runtime::Handle::try_current().is_ok()
        {
            errand.spawn(async move { drop(work.await) });
        }
    }
}

impl<E> Drop for Exchange<E> {
    fn drop(&mut self) {
        self.detach();
    }
}

impl<F, E> fmt::Debug for ResponseFuture<F, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
