//! A connection that replaces itself.

use std::sync::Arc;
use std::time::Duration;

use redis::{Cmd, Value};
use tokio::sync::Mutex;

use super::batch::{self, Scripts};
use super::failure::failure;
use super::replicas;
use super::server::{Connection, Server};
use crate::error::{Error, StoreError};
use crate::store::lanes::{Answers, Done, Job, Link};
use crate::store::{Answer, Expect};

/// How long to stay with a server that has too few replicas, before looking whether its address has a new one.
const LONGEST_SHORTFALL: Duration = Duration::from_secs(2);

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

impl Trouble {
    fn into_error(self) -> StoreError {
        let (Self::Broken(error) | Self::Final(error)) = self;
        error
    }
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
            Ok((_, replies)) => replies.iter().any(|reply| matches!(code(reply), Some("NOSCRIPT" | "READONLY"))),
            Err(trouble) => matches!(trouble, Trouble::Broken(_)),
        };
        let replies = if resend { self.send(jobs, Scripts::InFull).await } else { first };
        let doubt = |error: StoreError| if resend { error.after_unsure() } else { error };
        let (connection, mut replies) = replies.map_err(|trouble| doubt(trouble.into_error()))?;
        if replies.iter().any(|reply| code(reply) == Some("OOM")) {
            Box::pin(self.read_instead(jobs, &mut replies)).await;
        }
        let mut answers: Answers =
            replies.into_iter().map(|reply| reply.map_err(|reply| doubt(batch::failure(reply)))).collect();
        if connection.replicas.required() > 0 {
            Box::pin(self.replicate(&connection, jobs, &mut answers)).await;
            if connection.replicas.suffice().is_err() && connection.opened.elapsed() > LONGEST_SHORTFALL {
                self.retire(&connection).await;
            }
        }
        Ok(answers)
    }
}

impl RedisLink {
    /// It connects when it is first used.
    pub fn new(server: Server) -> Self {
        Self { server: Arc::new(server), current: Mutex::new(None) }
    }

    /// Connects, to learn whether the server is fit for the job.
    pub async fn check(&self) -> Result<(), Error> {
        self.connection().await.map(drop)
    }

    /// Waits once for all the steps that would let a body start, and fails them if the replicas do not have them.
    async fn replicate(&self, connection: &Arc<Connection>, jobs: &[Job], answers: &mut Answers) {
        let is_won = |&at: &usize| answers[at].as_ref().is_ok_and(|done| replicas::is_won(&jobs[at], done));
        let won: Vec<_> = (0..jobs.len()).filter(is_won).collect();
        if won.is_empty() {
            return;
        }
        let wait = connection.replicas.wait(won.iter().filter_map(|&at| Some((&jobs[at], answers[at].as_ref().ok()?))));
        let wait = async { connection.replicas.judge(self.ask(connection, wait?).await.map_err(Trouble::into_error)?) };
        if let Err(error) = wait.await {
            for at in won {
                answers[at] = Err(error.clone());
            }
        }
    }

    /// A full server refuses `SET NX` even where it would only have read. Reading keeps replays working.
    async fn read_instead(&self, jobs: &[Job], replies: &mut Replies) {
        let is_claim = |job: &Job| matches!(job, Job::Write(write) if write.expect() == Expect::Nothing);
        let refused = jobs.iter().zip(replies).filter(|(job, reply)| is_claim(job) && code(reply) == Some("OOM"));
        let (reads, refused): (Vec<_>, Vec<_>) = refused.map(|(job, reply)| (Job::Read(job.id()), reply)).unzip();
        if reads.is_empty() {
            return;
        }
        let Ok((_, reads)) = self.send(&reads, Scripts::InFull).await else { return };
        for (reply, read) in refused.into_iter().zip(reads) {
            if matches!(read, Ok(Done::Record(Answer::Found(Some(_))))) {
                *reply = read;
            }
        }
    }

    async fn send(&self, jobs: &[Job], scripts: Scripts) -> Result<(Arc<Connection>, Replies), Trouble> {
        let connection = self.connection().await.map_err(|error| Trouble::Final(error.into_store_error()))?;
        let groups = batch::groups(jobs, |job| self.server.slot(job.id()));
        let commands = groups.iter().map(|group| group.command(jobs, scripts)).chain(connection.replicas.recount(jobs));
        let mut values = self.ask(&connection, commands.collect()).await?.into_iter();
        let mut replies: Replies = jobs.iter().map(|_| Err(Value::Nil)).collect();
        for (group, value) in groups.iter().zip(&mut values) {
            group.read(jobs, value, |position, reply| replies[position] = reply);
        }
        if let Some(Ok(info)) = values.next().map(redis::from_redis_value) {
            connection.replicas.count(&info);
        }
        // A server that has become a replica may have handed its address to the new primary.
        if replies.iter().any(|reply| code(reply) == Some("READONLY")) {
            self.retire(&connection).await;
        }
        Ok((connection, replies))
    }

    /// One round trip. A connection that fails it is not used again.
    async fn ask(&self, connection: &Arc<Connection>, commands: Vec<Cmd>) -> Result<Vec<Value>, Trouble> {
        let timeout = self.server.timeout();
        let trouble = match tokio::time::timeout(timeout, connection.send(commands)).await {
            Ok(Ok(values)) => return Ok(values),
            Ok(Err(error)) => Trouble::Broken(failure(&error).after_unsure()),
            Err(_) => Trouble::Final(StoreError::silence(timeout)),
        };
        self.retire(connection).await;
        Err(trouble)
    }

    async fn retire(&self, connection: &Arc<Connection>) {
        self.current.lock().await.take_if(|current| Arc::ptr_eq(current, connection));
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
