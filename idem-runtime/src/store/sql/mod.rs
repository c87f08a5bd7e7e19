//! The store on PostgreSQL, MySQL and SQLite.

mod batch;
pub(crate) mod dialect;
pub(crate) mod driver;
pub(crate) mod table;

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use once_cell::sync::OnceCell;
use sqlx::pool::{PoolConnection, PoolOptions};
use sqlx::{ConnectOptions, Connection, Pool};

use self::dialect::Problem;
use self::driver::{Database, Driver};
use self::table::{Failed, Table};
use super::lanes::{Answers, Job, Lanes, Link};
use super::{Store, address};
use crate::background;
use crate::error::{Error, StoreError};
use crate::time::{Clock, Millis};

const PURGE_EVERY: Duration = Duration::from_mins(1);
/// How long to wait for a connection of the user's pool that looked free, and that somebody else may have taken.
const POOL_PATIENCE: Duration = Duration::from_millis(250);

/// Records in the table `idem_records`, which it creates if it is missing and purges by itself.
///
/// [`Idem::connect`](crate::Idem::connect) and [`Builder::pool`](crate::Builder::pool) make one. Make it yourself to
/// wrap it in a [`Store`] of your own. It holds no connection while a body runs. Clones share their connections.
#[derive(Clone)]
pub struct SqlStore {
    pub(super) lanes: Arc<dyn Store>,
    pub(crate) file: Option<Arc<str>>,
}

type Options<DB> = <<DB as sqlx::Database>::Connection as Connection>::Options;

impl SqlStore {
    /// Connects to the database `DB` at `url`. A batch of steps that takes longer than `timeout` is given up.
    pub async fn connect<DB: Database>(url: &str, timeout: Duration) -> Result<Self, Error> {
        let timeout = Millis::clamped(timeout).into();
        let options = if DB::DIALECT.file.is_some() {
            // A path is no URL to check. The file is created unless the URL gives a mode of its own.
            let separator = if url.contains('?') { '&' } else { '?' };
            if url.contains("mode=") { url.parse() } else { format!("{url}{separator}mode=rwc").parse() }
        } else {
            Options::<DB>::from_url(&address::parse(url)?)
        };
        let options: Options<DB> =
            options.map_err(|flaw| Error::config(format!("the store's URL cannot be used: {flaw}")))?;
        // A pool would keep trying, and hide the cause behind its own timeout.
        let first = within(timeout, async { options.connect().await.map_err(Failed::of::<DB>) })
            .await
            .map_err(|error| error.while_doing(format_args!("cannot connect to {}", DB::NAME)))?;
        let link = SqlLink::<DB> { pool: own_pool(options, timeout), is_users: false, spare: None, timeout };
        // An SQLite database in memory lasts only while some connection is open.
        let store = Self::open(link).await;
        _ = tokio::time::timeout(timeout, first.close()).await;
        store
    }

    /// Uses a pool of yours. It must belong to a tokio runtime that lasts as long as the store.
    pub async fn on_pool<DB: Database>(pool: Pool<DB>, timeout: Duration) -> Result<Self, Error> {
        let options = pool.options().clone().min_connections(0).max_connections(2);
        let spare = Some(options.connect_lazy_with((*pool.connect_options()).clone()));
        Self::open(SqlLink { pool, is_users: true, spare, timeout }).await
    }

    async fn open<DB: Driver>(mut link: SqlLink<DB>) -> Result<Self, Error> {
        let file = within(link.timeout, async {
            let mut connection = link.pool.acquire().await.map_err(Failed::of::<DB>)?;
            let mut table = Table::<DB>(&mut connection);
            table.migrate().await?;
            table.file().await
        });
        let file = file.await?.map(Arc::from);
        if DB::DIALECT.file.is_some() && file.is_none() {
            // To another connection, a database in memory can be another database.
            link.spare = None;
        }
        let link = Arc::new(link);
        background::start(&Clock::System, purge(Arc::downgrade(&link)));
        Ok(Self { lanes: Arc::new(Lanes::new(link)), file })
    }
}

struct SqlLink<DB: Driver> {
    pool: Pool<DB>,
    is_users: bool,
    /// Set beside a user's pool, all of whose connections may be held by bodies that need their leases renewed, or by
    /// transactions that wait for their quotas.
    spare: Option<Pool<DB>>,
    timeout: Duration,
}

fn own_pool<DB: Driver>(options: Options<DB>, timeout: Duration) -> Pool<DB> {
    // A stale connection is noticed by the step that meets it, which is then sent again.
    let pool = PoolOptions::new().max_connections(4).test_before_acquire(false).idle_timeout(None).max_lifetime(None);
    pool.acquire_timeout(timeout).connect_lazy_with(options)
}

async fn within<T>(timeout: Duration, work: impl Future<Output = Result<T, Failed>>) -> Result<T, StoreError> {
    Ok(tokio::time::timeout(timeout, work).await.map_err(|_| StoreError::silence(timeout))??)
}

impl<DB: Driver> Link for SqlLink<DB> {
    fn sibling(&self) -> Self {
        let own = || own_pool((*self.pool.connect_options()).clone(), self.timeout);
        let pool = if self.is_users { self.pool.clone() } else { own() };
        Self { pool, spare: self.spare.clone(), ..*self }
    }

    /// Sends `jobs` again after a deadlock or a stale connection. Every step is safe to apply twice.
    async fn exchange(&self, jobs: &[Job]) -> Result<Answers, StoreError> {
        let mut is_unsure = false;
        let answers = within(self.timeout, async {
            let mut resends = 0..8;
            loop {
                let failed = match self.send(jobs).await {
                    Ok(answers) => return Ok(answers),
                    Err(failed) => failed,
                };
                is_unsure |= failed.problem == Problem::Lost;
                if !matches!(failed.problem, Problem::Conflict | Problem::Lost) || resends.next().is_none() {
                    return Err(failed);
                }
            }
        });
        answers.await.map_err(|error| if is_unsure { error.after_unsure() } else { error })
    }
}

impl<DB: Driver> SqlLink<DB> {
    /// Does not queue for a connection of the user's.
    async fn acquire(&self) -> sqlx::Result<PoolConnection<DB>> {
        let Self { pool, spare: Some(spare), .. } = self else { return self.pool.acquire().await };
        let has_room = pool.num_idle() > 0 || pool.size() < pool.options().get_max_connections();
        if has_room && let Ok(acquired) = tokio::time::timeout(POOL_PATIENCE, pool.acquire()).await {
            return acquired;
        }
        // The user may have changed the password since.
        spare.set_connect_options((*pool.connect_options()).clone());
        spare.acquire().await
    }

    async fn send(&self, jobs: &[Job]) -> Result<Answers, Failed> {
        let mut lease = Borrowed(Some(self.acquire().await.map_err(Failed::of::<DB>)?));
        let answers = batch::apply::<DB>(lease.connection(), jobs).await;
        if !answers.as_ref().is_err_and(|failed| failed.problem == Problem::Lost) {
            lease.give_back();
        }
        answers
    }
}

/// A connection that is closed unless it is given back: one that was cut off midway may hold locks, or never answer.
struct Borrowed<DB: Driver>(Option<PoolConnection<DB>>);

impl<DB: Driver> Borrowed<DB> {
    fn connection(&mut self) -> &mut DB::Connection {
        self.0.as_mut().expect("it is there until it is given back")
    }

    fn give_back(mut self) {
        self.0 = None;
    }
}

impl<DB: Driver> Drop for Borrowed<DB> {
    fn drop(&mut self) {
        drop(self.0.take().map(PoolConnection::detach));
    }
}

async fn purge<DB: Driver>(link: Weak<SqlLink<DB>>) {
    let pool = OnceCell::new();
    loop {
        tokio::time::sleep(PURGE_EVERY.mul_f64(0.5 + fastrand::f64())).await;
        let Some(link) = link.upgrade() else { return };
        let purged = within(PURGE_EVERY, async {
            let mut connection = pool.get_or_init(|| link.sibling().pool).acquire().await.map_err(Failed::of::<DB>)?;
            Table::<DB>(&mut connection).purge().await
        });
        if let Err(error) = purged.await {
            tracing::warn!(target: "idem", %error, "cannot purge expired records");
        }
    }
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlStore").finish_non_exhaustive()
    }
}
