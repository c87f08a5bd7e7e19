//! A database for one test.

use std::marker::PhantomData;

use sqlx::pool::{Pool, PoolOptions};
use support::Proxy;
use tokio::sync::Semaphore;

use super::*;

const TABLES: &str = "
    CREATE TABLE effects (item BIGINT);
    CREATE TABLE orders (id BIGINT PRIMARY KEY, cents BIGINT, status SMALLINT, version INTEGER);
    INSERT INTO orders VALUES (1, 0, 2, 1), (2, 0, 2, 1)";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Sqlite,
    Postgres,
    MySql,
}

/// Has idem's table, an empty table `effects`, and two confirmed `orders` at version 1.
pub struct Shop<C> {
    pub kind: Kind,
    pub url: String,
    database: support::Database,
    connection: PhantomData<fn() -> C>,
}

impl Shop<SqliteConnection> {
    pub async fn sqlite() -> Self {
        Self::open(Kind::Sqlite, support::Database::sqlite().await, "").await
    }
}

impl Shop<MySqlConnection> {
    pub async fn mysql() -> Self {
        Self::open(Kind::MySql, support::Database::mysql().await, "").await
    }
}

impl Shop<PgConnection> {
    pub async fn postgres() -> Self {
        Self::at("read committed").await
    }

    pub async fn repeatable_read() -> Self {
        Self::at("repeatable read").await
    }

    pub async fn serializable() -> Self {
        Self::at("serializable").await
    }

    async fn at(isolation: &str) -> Self {
        let option = format!("&options[default_transaction_isolation]={isolation}");
        let shop = Self::open(Kind::Postgres, support::Database::postgres().await, &option).await;
        let check = format!("SELECT count(*) WHERE current_setting('transaction_isolation') = '{isolation}'");
        assert_eq!(shop.number(check).await, 1);
        shop
    }
}

impl<C: Db> Shop<C> {
    async fn open(kind: Kind, database: support::Database, options: &str) -> Self {
        let shop = Self { kind, url: format!("{}{options}", database.url), database, connection: PhantomData };
        let mut db = shop.connect().await;
        sql::migrate(&mut db).await.unwrap();
        db.run(TABLES).await.unwrap();
        shop
    }

    pub async fn connect(&self) -> C {
        C::connect(&self.url).await.unwrap()
    }

    pub async fn connect_two(&self) -> (C, C) {
        join!(self.connect(), self.connect())
    }

    pub async fn pool(&self, size: u32) -> Pool<C::Engine> {
        PoolOptions::new().max_connections(size).acquire_timeout(PATIENCE).connect(&self.url).await.unwrap()
    }

    /// A runtime whose store is this database.
    pub async fn idem(&self) -> Idem {
        Idem::builder().store_timeout(PATIENCE).connect(&self.url).await.unwrap()
    }

    /// A proxy in front of the server, and the URL that leads through it.
    pub async fn proxy(&self) -> (Proxy, String) {
        let proxy = Proxy::to(self.database.port).await;
        let url = self.url.replacen(&format!(":{}", self.database.port), &format!(":{}", proxy.port), 1);
        (proxy, url)
    }

    pub async fn run(&self, sql: impl Into<String>) {
        self.connect().await.run(sql).await.unwrap();
    }

    pub async fn number(&self, sql: impl Into<String>) -> i64 {
        self.connect().await.number(sql).await.unwrap()
    }

    /// How many effects and how many records are committed.
    pub async fn rows(&self) -> (i64, i64) {
        (self.number("SELECT count(*) FROM effects").await, self.number("SELECT count(*) FROM idem_records").await)
    }

    /// The cents, status and version of an order.
    pub async fn order(&self, id: i64) -> [i64; 3] {
        let column = async |name| self.number(format!("SELECT {name} FROM orders WHERE id = {id}")).await;
        [column("cents").await, column("status").await, column("version").await]
    }

    /// Fifty callers make `call` at once, each with its number and on a connection of its own.
    ///
    /// They do it twice: first inside transactions that they then roll back, which must leave no trace.
    pub async fn crowd(&self, call: impl AsyncFn(&mut C, i64) -> Ran) -> Vec<Ran> {
        // The servers take only so many connections.
        static ROOM: Semaphore = Semaphore::const_new(2);
        let _room = ROOM.acquire().await.unwrap();
        let mut callers = join_all((0..50).map(|_| self.connect())).await;
        let before = (self.rows().await, self.order(1).await);
        let rehearsal = join_all(callers.iter_mut().zip(0..).map(async |(db, number)| {
            let mut transaction = db.begin().await.unwrap();
            let result = call(&mut transaction, number).await;
            transaction.rollback().await.unwrap();
            result
        }));
        let results = rehearsal.await;
        // When a holder rolls back, MySQL finds its waiters in a deadlock and ends their transactions.
        let is_deadlock = |result: &Ran| self.kind == Kind::MySql && *result == Err(Refused(Store));
        assert!(results.iter().any(Ran::is_ok), "{results:?}");
        assert!(results.iter().all(|result| result.is_ok() || is_deadlock(result)), "{results:?}");
        assert_eq!((self.rows().await, self.order(1).await), before);
        join_all(callers.iter_mut().zip(0..).map(|(db, number)| call(db, number))).await
    }
}
