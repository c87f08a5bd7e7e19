//! A connection that replaces itself.

use std::sync::Arc;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{Pipeline, Value};
use tokio::sync::Mutex;

use super::batch::{self, Job, Scripts};
use super::server::{self, Server};
use crate::error::{Error, StoreError};

pub(super) struct Link {
    server: Arc<Server>,
    /// In an `Arc` so that a batch can tell whether the connection that failed it is still the current one.
    current: Mutex<Option<Arc<MultiplexedConnection>>>,
}

type Answers = Vec<Result<Value, StoreError>>;

impl Link {
    /// A link that connects when it is first used.
    pub fn idle(server: Arc<Server>) -> Self {
        Self { server, current: Mutex::new(None) }
    }

    pub async fn open(server: Arc<Server>) -> Result<Self, Error> {
        let link = Self::idle(server);
        link.connection().await?;
        Ok(link)
    }

    /// Sends `jobs`, and sends them once more if the connection was stale or the server had forgotten a script.
    /// Every step is safe to apply twice.
    pub async fn exchange(&self, jobs: &[Job]) -> Result<Answers, StoreError> {
        let first = self.send(jobs, Scripts::ByHash).await;
        let resend = match &first {
            Ok(answers) => answers.iter().any(|answer| matches!(code(answer), Some("NOSCRIPT" | "READONLY"))),
            Err(trouble) => matches!(trouble, Trouble::Broken(_)),
        };
        let answers = if resend { self.send(jobs, Scripts::InFull).await } else { first };
        let doubt = |error: StoreError| if resend { error.after_unsure() } else { error };
        let answers = answers.map_err(|(Trouble::Broken(error) | Trouble::Final(error))| doubt(error))?;
        let judge = |answer| match answer {
            // The store works round a full server where it can.
            Value::ServerError(error) if error.code() != "OOM" => Err(doubt(server::failure(&error.into()))),
            answer => Ok(answer),
        };
        Ok(answers.into_iter().map(judge).collect())
    }

    async fn send(&self, jobs: &[Job], scripts: Scripts) -> Result<Vec<Value>, Trouble> {
        let connection = self.connection().await.map_err(|error| Trouble::Final(error.into_store_error()))?;
        let answers = self.round_trip(&connection, &batch::pipeline(jobs, scripts)).await.and_then(|replies| {
            batch::answers(jobs, replies).ok_or_else(|| Trouble::Final(StoreError::unsure("Redis left out an answer")))
        });
        // A server that has become a replica may have handed its address to the new primary.
        if answers.as_ref().map_or(true, |answers| answers.iter().any(|answer| code(answer) == Some("READONLY"))) {
            self.current.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
        }
        answers
    }

    async fn round_trip(&self, connection: &MultiplexedConnection, pipeline: &Pipeline) -> Result<Vec<Value>, Trouble> {
        let (mut connection, timeout) = (connection.clone(), self.server.timeout());
        match tokio::time::timeout(timeout, connection.req_packed_commands(pipeline, 0, pipeline.len())).await {
            Ok(replies) => replies.map_err(|error| Trouble::Broken(server::failure(&error).after_unsure())),
            Err(_) => Err(Trouble::Final(StoreError::silence(timeout))),
        }
    }

    async fn connection(&self) -> Result<Arc<MultiplexedConnection>, Error> {
        let mut current = self.current.lock().await;
        match &*current {
            Some(connection) => Ok(connection.clone()),
            None => Ok(current.insert(Arc::new(Box::pin(self.server.connect()).await?)).clone()),
        }
    }
}

enum Trouble {
    /// A new connection may do better at once.
    Broken(StoreError),
    Final(StoreError),
}

fn code(answer: &Value) -> Option<&str> {
    if let Value::ServerError(error) = answer { Some(error.code()) } else { None }
}
