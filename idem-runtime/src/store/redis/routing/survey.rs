//! Asking several servers for the layout, and believing the newest answer.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::RedisError;
use redis::aio::MultiplexedConnection;
use tokio::time::{Instant, timeout_at};

use super::{Directory, Layout, Shard};
use crate::error::{Error, StoreError};
use crate::store::redis::endpoint::Endpoint;

/// How long the others have after the first answer, which may come from a server that has missed a failover.
const GRACE: Duration = Duration::from_millis(200);
/// How many servers are asked beside those in the URL, which may all be gone by now.
const MOST_OTHERS: usize = 3;

pub(super) struct Survey<D> {
    directory: D,
    seeds: Vec<Endpoint>,
    others: Vec<Endpoint>,
    /// To those that answered the last time, by address.
    connections: HashMap<String, MultiplexedConnection>,
    timeout: Duration,
}

impl<D: Directory> Survey<D> {
    pub fn new(directory: D, seeds: Vec<Endpoint>, timeout: Duration) -> Self {
        Self { directory, seeds, others: Vec::new(), connections: HashMap::new(), timeout }
    }

    /// Closes the connections, which would end with the current tokio runtime.
    pub fn hang_up(&mut self) {
        self.connections.clear();
    }

    pub async fn take(&mut self) -> Result<Vec<Shard>, Error> {
        let others = fastrand::choose_multiple(&self.others, MOST_OTHERS);
        let informants: HashMap<_, _> = self.seeds.iter().chain(others).map(|it| (it.to_string(), it)).collect();
        let (mut open, mut answers) = (std::mem::take(&mut self.connections), FuturesUnordered::new());
        for (address, informant) in informants {
            answers.push(ask(&self.directory, informant, open.remove(&address)));
        }
        let (mut deadline, mut layouts, mut errors) = (Instant::now() + self.timeout, Vec::new(), Vec::new());
        while let Ok(Some((informant, answer))) = timeout_at(deadline, answers.next()).await {
            match answer {
                Ok((connection, layout)) => {
                    deadline = deadline.min(Instant::now() + GRACE);
                    self.connections.insert(informant.to_string(), connection);
                    layouts.push(layout);
                }
                Err(error) => errors.push(explain::<D>(informant, &error)),
            }
        }
        drop(answers);
        let Some(newest) = layouts.into_iter().max_by_key(|layout| layout.epoch) else {
            let silence = || StoreError::refused(format!("no host in the URL answered within {:?}", self.timeout));
            return Err(errors.into_iter().min_by_key(Error::is_retryable).unwrap_or_else(|| silence().into()));
        };
        self.others = newest.informants;
        Ok(newest.shards)
    }
}

async fn ask<'a>(
    directory: &impl Directory,
    informant: &'a Endpoint,
    connection: Option<MultiplexedConnection>,
) -> (&'a Endpoint, Result<(MultiplexedConnection, Layout), RedisError>) {
    let answer = async {
        let mut connection = match connection {
            Some(connection) => connection,
            None => informant.dial().await?,
        };
        let layout = directory.ask(informant, &mut connection).await?;
        Ok((connection, layout))
    };
    (informant, answer.await)
}

/// A plain `ERR` means that the server does not know the question, unless it has just reached `maxclients`.
fn explain<D: Directory>(informant: &Endpoint, error: &RedisError) -> Error {
    let first = error.clone().into_server_errors().and_then(|errors| Some(errors.first()?.1.clone()));
    match first {
        Some(refusal) if refusal.code() == "ERR" && !refusal.details().unwrap_or_default().contains("max number") => {
            Error::config(format!("the server at {informant} is not {}: {refusal}", D::INFORMANT))
        }
        Some(refusal) => informant.unreachable(&refusal.into()).into(),
        None => informant.unreachable(error).into(),
    }
}
