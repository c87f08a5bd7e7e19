//! A call whose key is fixed, and its attempts.

use std::ops::ControlFlow;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::engine::{Request, Turn};
use super::{Options, Plan, Rules, verdict};
use crate::context::{self, Frame, Outcome};
use crate::error::{Error, ErrorKind};
use crate::event::Decision;
use crate::failure::{Failure, FinalRule, Rule};
use crate::id::Digest;
use crate::protocol::Terms;
use crate::quota::Quotas;
use crate::runtime::Idem;
use crate::stages::Stages;
use crate::subject::{Progress, Subject};
use crate::time::Millis;

/// A [`Plan`] that has been checked and digested. Each attempt claims its key afresh.
pub struct Prepared<F, U> {
    name: &'static str,
    path: Path,
    rules: Rules<F, U>,
    frame: Frame,
}

#[derive(Clone)]
enum Path {
    Protected(Request),
    Unprotected { idem: Idem, rerun: bool, quotas: Quotas },
    Refused(Option<Idem>, Error),
}

impl<F, U> Plan<F, U> {
    #[doc(hidden)]
    #[inline]
    pub fn prepare(self) -> Prepared<F, U> {
        let operation = self.options.operation;
        let path = self.options.path();
        let frame = match &path {
            Path::Protected(request) => Frame::keyed(request.terms.id),
            Path::Unprotected { .. } | Path::Refused(..) => Frame::keyless(|| operation),
        };
        Prepared { name: operation.name, path, rules: self.rules, frame }
    }
}

impl Options {
    #[inline]
    fn path(mut self) -> Path {
        let Some(idem) = self.idem.take() else { return Path::Refused(None, ErrorKind::NotInstalled.into()) };
        let checked = self.check(idem.namespace(), self.token.then(|| idem.token_lifetime()));
        let Self { operation, rerun, quotas, .. } = self;
        match checked {
            Ok((Some(terms), wait)) => {
                Path::Protected(Request { idem, name: operation.name, terms, wait, rerun, quotas })
            }
            Ok((None, _)) => Path::Unprotected { idem, rerun, quotas },
            Err(error) => Path::Refused(Some(idem), error),
        }
    }

    /// The call's terms, unless it runs without a key, and its `wait`.
    #[inline]
    pub fn check(&self, namespace: Digest, token_lifetime: Option<Millis>) -> Result<(Option<Terms>, Millis), Error> {
        self.operation.check()?;
        let ttl = self.ttl.map_or(Ok(Millis::FOREVER), |ttl| Millis::positive("ttl", ttl))?;
        let lease = Millis::positive("lease", self.lease)?;
        let wait = Millis::bounded("wait", self.wait)?;
        let fingerprint = self.payload.fingerprint(&self.operation)?;
        let (id, token_expiry) = match token_lifetime {
            _ if self.key_optional && self.key.is_absent() => return Ok((None, wait)),
            Some(_) => self.key.token_id(namespace)?,
            None => (self.key.id(namespace, self.operation.digest)?, Millis::ZERO),
        };
        Ok((Some(Terms { id, fingerprint, ttl, lease, token_lifetime, token_expiry }), wait))
    }
}

impl Path {
    #[inline]
    fn idem(&self) -> Option<&Idem> {
        match self {
            Self::Protected(Request { idem, .. }) | Self::Unprotected { idem, .. } => Some(idem),
            Self::Refused(idem, _) => idem.as_ref(),
        }
    }
}

impl<F, U> Prepared<F, U> {
    /// Makes the next attempt.
    #[inline]
    pub fn attempt<T, E, Fut>(
        &mut self,
        body: impl FnOnce() -> Fut,
    ) -> impl Future<Output = Result<Outcome<T>, Failure<E>>>
    where
        Fut: Future<Output = Result<T, E>>,
        T: Serialize + DeserializeOwned,
        F: FinalRule<E>,
        U: Rule<E, bool>,
    {
        self.frame.advance();
        self.run(body)
    }

    /// Gives the call a record of its own, if it was made from inside the body that holds its key.
    #[cfg(feature = "http")]
    pub(crate) fn step_aside(&mut self) {
        while let Path::Protected(Request { terms, .. }) = &mut self.path
            && self.frame.is_inside(terms.id)
        {
            terms.id = crate::CallId::from_bytes(crate::id::digest(&[b"inside:", terms.id.as_bytes()]));
            // The enclosing call has spent the token.
            terms.token_lifetime = None;
            self.frame = Frame::keyed(terms.id);
        }
    }

    /// Makes the next attempt on a task of its own.
    pub async fn detached<T, E, Fut>(
        &mut self,
        body: impl FnOnce() -> Fut + Send + 'static,
    ) -> Result<Outcome<T>, Failure<E>>
    where
        Fut: Future<Output = Result<T, E>> + Send,
        T: Serialize + DeserializeOwned + Send + 'static,
        E: Send + 'static,
        F: FinalRule<E> + Clone + Send + Sync + 'static,
        U: Rule<E, bool> + Clone + Send + Sync + 'static,
    {
        self.frame.advance();
        let Some(idem) = self.path.idem() else { return Err(self.progress().refuse(ErrorKind::NotInstalled.into())) };
        let mut call =
            Self { name: self.name, path: self.path.clone(), rules: self.rules.clone(), frame: self.frame.fork() };
        let task = async move { context::observed(call.run(body)).await };
        match idem.errand().spawn(task).await {
            Ok(Outcome { value, replayed }) => {
                context::note_replayed(replayed);
                value
            }
            Err(stopped) => match stopped.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                // Its tokio runtime is shutting down.
                Err(_) => Err(self.progress().refuse(ErrorKind::Interrupted.into())),
            },
        }
    }

    #[inline]
    fn run<T, E, Fut>(&mut self, body: impl FnOnce() -> Fut) -> impl Future<Output = Result<Outcome<T>, Failure<E>>>
    where
        Fut: Future<Output = Result<T, E>>,
        T: Serialize + DeserializeOwned,
        F: FinalRule<E>,
        U: Rule<E, bool>,
    {
        Stages::new(self.begin(), |(turn, rules, frame)| {
            (frame.enter(body), move |result| Turn::end(turn, rules, result))
        })
    }

    /// All that comes before the body. It breaks with the answer if the body is not to run.
    async fn begin<T: DeserializeOwned, E>(
        &mut self,
    ) -> ControlFlow<Result<Outcome<T>, Failure<E>>, (Turn<'_>, &Rules<F, U>, &mut Frame)>
    where
        F: FinalRule<E>,
    {
        let error = match &self.path {
            Path::Protected(request) => match request.begin(&mut self.frame).await {
                Ok(Ok(turn)) => return ControlFlow::Continue((turn, &self.rules, &mut self.frame)),
                Ok(Err(record)) => {
                    match verdict::replay(&record, &self.rules.final_err, || request.report(Decision::Replayed)) {
                        Err(Failure::Refused(error)) => error,
                        replayed => return ControlFlow::Break(replayed),
                    }
                }
                Err(error) => error,
            },
            Path::Unprotected { idem, rerun, quotas } => match Box::pin(quotas.take()).await {
                Ok(mut takes) => {
                    idem.report(self.name, None, Decision::Unprotected);
                    takes.keep_if_dropped();
                    return ControlFlow::Continue((
                        Turn { hold: None, takes, rerun: *rerun },
                        &self.rules,
                        &mut self.frame,
                    ));
                }
                Err(error) => error,
            },
            Path::Refused(_, error) => error.clone(),
        };
        ControlFlow::Break(Err(self.progress().refuse(error)))
    }
}

impl<F, U> Subject for Prepared<F, U> {
    fn progress(&self) -> Progress {
        let call_id = match &self.path {
            Path::Protected(request) => Some(request.terms.id),
            Path::Unprotected { .. } | Path::Refused(..) => None,
        };
        Progress { idem: self.path.idem().cloned(), name: self.name, call_id, attempt: self.frame.attempt() }
    }
}
