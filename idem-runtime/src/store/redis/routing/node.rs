//! One primary, and its word that a step belongs elsewhere.

use std::error::Error as _;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use redis::{RedisError, ServerError};

use crate::error::{Error, StoreError};
use crate::store::Store;
use crate::store::lanes::Lanes;
use crate::store::redis::endpoint::Endpoint;
use crate::store::redis::link::RedisLink;
use crate::store::redis::server::Server;

pub(super) struct Node {
    pub server: Server,
    first_link: Arc<RedisLink>,
    lanes: Lanes<RedisLink>,
    /// For the slots that it is importing.
    asking: OnceCell<Lanes<RedisLink>>,
}

/// What a node of a cluster says instead of applying a step.
pub(super) enum Redirect {
    /// The slot has a new primary.
    Moved(Endpoint),
    /// The slot is on its way to another primary, and this key is to be found there.
    Ask(Endpoint),
    /// The slot is on its way, and the step's keys are not all in one place.
    TryAgain,
}

impl Node {
    /// It connects when it is first used.
    pub fn new(server: Server) -> Self {
        let first_link = Arc::new(RedisLink::new(server.clone()));
        Self { server, lanes: Lanes::new(first_link.clone()), first_link, asking: OnceCell::new() }
    }

    /// Connects and checks the server. It is for the tokio runtime that made the node.
    pub async fn check(&self) -> Result<(), Error> {
        self.first_link.check().await
    }

    pub fn store(&self, is_asking: bool) -> &dyn Store {
        let asking = || Lanes::new(Arc::new(RedisLink::new(Server { is_asking, ..self.server.clone() })));
        if is_asking { self.asking.get_or_init(asking) } else { &self.lanes }
    }

    /// The redirect that this node's `error` is, if any.
    pub fn redirect(&self, error: &StoreError) -> Option<Redirect> {
        let refusal = RedisError::from(error.source()?.downcast_ref::<ServerError>()?.clone());
        let target = || {
            let (host, port) = refusal.redirect_node()?.0.rsplit_once(':')?;
            Some(self.server.endpoint.at(host, port.parse().ok()?))
        };
        match refusal.code()? {
            "MOVED" => target().map(Redirect::Moved),
            "ASK" => target().map(Redirect::Ask),
            "TRYAGAIN" => Some(Redirect::TryAgain),
            _ => None,
        }
    }
}
