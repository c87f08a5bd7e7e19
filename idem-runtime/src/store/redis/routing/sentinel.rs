//! Redis Sentinel: any Sentinel tells which server is the primary of a service.

use std::collections::HashMap;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{RedisConnectionInfo, RedisResult};
use url::Url;

use super::router::Router;
use super::{Directory, Layout, Shard, split_hosts};
use crate::error::Error;
use crate::store::Store;
use crate::store::redis::RedisOptions;
use crate::store::redis::endpoint::{Endpoint, unusable};
use crate::store::redis::server::SlotOf;

const DEFAULT_PORT: u16 = 26379;

pub async fn connect(url: &str, options: RedisOptions) -> Result<impl Store + use<>, Error> {
    let mut urls = split_hosts(url, DEFAULT_PORT)?;
    let (service, login) = (take_service(&mut urls[0])?, take_login(&mut urls[0]));
    let primary = Endpoint::new(&urls[0])?;
    let sentinel = Endpoint(primary.0.clone().set_redis_settings(login));
    let sentinels = urls.iter().map(|url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        sentinel.at(host, url.port().unwrap_or(DEFAULT_PORT))
    });
    Router::connect(Sentinels { service, primary }, sentinels.collect(), options).await
}

/// Of the path `/service/db`, leaves the database.
fn take_service(url: &mut Url) -> Result<String, Error> {
    let path = url.path().trim_start_matches('/').to_owned();
    let (service, database) = path.split_once('/').unwrap_or((&path, ""));
    if service.is_empty() {
        return Err(unusable("it names no service; write it as redis+sentinel://host,host/service"));
    }
    url.set_path(database);
    Ok(service.into())
}

/// Sentinels have users of their own. The login in front of the hosts is the primary's.
fn take_login(url: &mut Url) -> RedisConnectionInfo {
    let (parameters, mut login) = (url.query_pairs().into_owned().collect::<Vec<_>>(), RedisConnectionInfo::default());
    url.set_query(None);
    for (name, value) in parameters {
        match &*name {
            "sentinel_username" => login = login.set_username(value),
            "sentinel_password" => login = login.set_password(value),
            _ => drop(url.query_pairs_mut().append_pair(&name, &value)),
        }
    }
    login
}

struct Sentinels {
    service: String,
    /// How to log in to the primary, wherever it is.
    primary: Endpoint,
}

impl Directory for Sentinels {
    const INFORMANT: &str = "a Sentinel that watches the URL's service";
    /// A primary that has been replaced goes on taking writes, and says nothing, until the Sentinels demote it.
    const PERIOD: Duration = Duration::from_millis(500);
    const SLOT_OF: Option<SlotOf> = None;

    async fn ask(&self, _: &Endpoint, connection: &mut MultiplexedConnection) -> RedisResult<Layout> {
        // In the course of a failover, only the second gives the new address.
        let mut questions = redis::pipe();
        for question in ["MASTER", "GET-MASTER-ADDR-BY-NAME"] {
            questions.cmd("SENTINEL").arg(question).arg(&self.service);
        }
        let (state, (host, port)): (HashMap<String, String>, (String, u16)) = questions.query_async(connection).await?;
        let number = |name| state.get(name).and_then(|number| number.parse().ok()).unwrap_or(0);
        let (primary, is_replicated) = (self.primary.at(&host, port), number("num-slaves") > 0);
        let shards = vec![Shard { slots: 0..=0, primary, is_replicated }];
        Ok(Layout { epoch: number("config-epoch"), shards, informants: Vec::new() })
    }
}
