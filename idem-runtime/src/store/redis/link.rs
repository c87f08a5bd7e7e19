//! A connection that replaces itself.

use std::sync::Arc;

use redis::Value;
use tokio::sync::Mutex;

use super::batch::{self, Scripts};
use super::server::{self, Connection, Server};
use crate::error::{Error, StoreError};
use crate::store::lanes::{Answers, Done, Job, Link};
use crate::store::{Answer, Expect};

pub(super) struct RedisLink {
    server: Arc<Server>,
    /// In an `Arc` so that a batch can tell whether the connection that failed it is still the current one.
    current: Mutex<Option<Arc<Connection>>>,
}

/// For each job its answer, or what the server said instead.
type Replies = Vec<Result<Done, Value>>;

enum Trouble {
    /// A new connection may do better at once.
    Broken(StoreError),
    Final(StoreError),
}

impl Link for RedisLink {
    fn sibling(&self) -> Self {
        Self { server: self.server.clone(), current: Mutex::new(None) }
    }

    /// Sends `jobs` a second time if the connection was stale or the server had forgotten a script. Every step is
    /// safe to apply twice.
    async fn exchange(&self, jobs: &[Job]) -> Result<Answers, StoreError> {
        let first = self.send(jobs, Scripts::ByHash).await;
        let resend = match &first {
            Ok(replies) => replies.iter().any(|reply| matches!(code(reply), Some("NOSCRIPT" | "READONLY"))),
            Err(trouble) => matches!(trouble, Trouble::Broken(_)),
        };
        let replies = if resend { self.send(jobs, Scripts::InFull).await } else { first };
        let doubt = |error: StoreError| if resend { error.after_unsure() } else { error };
        let mut replies = replies.map_err(|(Trouble::Broken(error) | Trouble::Final(error))| doubt(error))?;
        if replies.iter().any(|reply| code(reply) == Some("OOM")) {
            Box::pin(self.read_instead(jobs, &mut replies)).await;
        }
        Ok(replies.into_iter().map(|reply| reply.map_err(|reply| doubt(batch::failure(reply)))).collect())
    }
}

impl RedisLink {
    pub async fn open(server: Server) -> Result<Self, Error> {
        let link = Self { server: Arc::new(server), current: Mutex::new(None) };
        link.connection().await?;
        Ok(link)
    }

    /// A full server refuses `SET NX` even where it would only have read. Reading keeps replays working.
    async fn read_instead(&self, jobs: &[Job], replies: &mut Replies) {
        let is_claim = |job: &Job| matches!(job, Job::Write(write) if write.expect() == Expect::Nothing);
        let refused = jobs.iter().zip(replies).filter(|(job, reply)| is_claim(job) && code(reply) == Some("OOM"));
        let (reads, refused): (Vec<_>, Vec<_>) = refused.map(|(job, reply)| (Job::Read(job.id()), reply)).unzip();
        if reads.is_empty() {
            return;
        }
        for (reply, read) in refused.into_iter().zip(self.send(&reads, Scripts::InFull).await.unwrap_or_default()) {
            if matches!(read, Ok(Done::Record(Answer::Found(Some(_))))) {
                *reply = read;
            }
        }
    }

    async fn send(&self, jobs: &[Job], scripts: Scripts) -> Result<Replies, Trouble> {
        let connection = self.connection().await.map_err(|error| Trouble::Final(error.into_store_error()))?;
        let groups = batch::groups(jobs, |job| connection.shard(&batch::key(job.id())));
        let (commands, timeout) = (groups.iter().map(|group| group.command(jobs, scripts)), self.server.timeout());
        let replies = match tokio::time::timeout(timeout, connection.send(commands.collect())).await {
            Ok(Ok(values)) => {
                let mut replies: Replies = jobs.iter().map(|_| Err(Value::Nil)).collect();
                for (group, value) in groups.iter().zip(values) {
                    group.read(jobs, value, |position, reply| replies[position] = reply);
                }
                Ok(replies)
            }
            Ok(Err(error)) => Err(Trouble::Broken(server::failure(&error).after_unsure())),
            Err(_) => Err(Trouble::Final(StoreError::silence(timeout))),
        };
        // A server that has become a replica may have handed its address to the new primary.
        if replies.as_ref().map_or(true, |replies| replies.iter().any(|reply| code(reply) == Some("READONLY"))) {
            self.current.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
        }
        replies
    }

    async fn connection(&self) -> Result<Arc<Connection>, Error> {
        let mut current = self.current.lock().await;
        match &*current {
            Some(connection) => Ok(connection.clone()),
            None => Ok(current.insert(Arc::new(Box::pin(self.server.connect()).await?)).clone()),
        }
    }
}

fn code(reply: &Result<Done, Value>) -> Option<&str> {
    if let Err(Value::ServerError(error)) = reply { Some(error.code()) } else { None }
}
