//! One call at a time under each SQL strategy. The bodies write nothing, so all the time is idem's and the commit's.

use idem_runtime::{Error, idempotent, sql};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, SqliteConnection};

use crate::backend::Backend;
use crate::harness::{Latencies, Row, Scale, Table};
use crate::orders::{Order, Orders, Receipt};

/// The rows for one database. It is a macro because the attributes need to know how to bind a value.
macro_rules! rows {
    ($backend:expr, $connection:ty, $calls:expr) => {
        [
            rows!(@ $backend, $connection, $calls, "unique",),
            rows!(@ $backend, $connection, $calls, "pessimistic", id, row = orders(id = id)),
            rows!(@ $backend, $connection, $calls, "optimistic", id, row = orders(id = id), version(version = 1_i64)),
            rows!(@ $backend, $connection, $calls, "state", id, row = orders(id = id), state(status = 1_i64 => 2_i64)),
        ]
    };
    (@ $backend:expr, $connection:ty, $calls:expr, $strategy:tt, $($id:ident, $($options:tt)*)?) => {{
        #[idempotent(name = "charge", key = "{order.key}", strategy = $strategy, db = db, $($($options)*)?)]
        async fn charge(db: &mut $connection, order: Order, $($id: i64)?) -> Result<Receipt, Error> {
            Ok(order.fulfil())
        }

        Row::new(format!("{}, `{}`", $backend, $strategy)).trial(async move {
            let (orders, store) = (Orders::new($calls), $backend.start().await);
            let db = &mut <$connection>::connect(&store.url).await.unwrap();
            sql::migrate(db).await.unwrap();
            sqlx::raw_sql(AssertSqlSafe(table_of($calls))).execute(&mut *db).await.unwrap();
            let mut figures = Vec::new();
            for what in ["first", "replay"] {
                let mut latencies = Latencies::new();
                for order in orders.cycle_from(0).take($calls) {
                    $(let $id = order.number.try_into().unwrap();)?
                    latencies.time(async { charge(db, order, $($id)?).await.unwrap() }).await;
                }
                figures.extend(latencies.figures(what));
            }
            orders.assert_each_ran(1);
            figures
        })
    }};
}

pub fn tables(scale: Scale) -> Vec<Table> {
    let calls = scale.of(500);
    let rows = [
        rows!(Backend::Postgres, PgConnection, calls),
        rows!(Backend::MariaDb, MySqlConnection, calls),
        rows!(Backend::Sqlite, SqliteConnection, calls),
    ];
    vec![Table::new("One call at a time under the SQL strategies", rows.into_iter().flatten())]
}

fn table_of(orders: usize) -> String {
    let rows: Vec<_> = (0..orders).map(|id| format!("({id}, 1, 1)")).collect();
    let create = "CREATE TABLE orders (id BIGINT PRIMARY KEY, version BIGINT, status BIGINT)";
    format!("{create}; INSERT INTO orders VALUES {}", rows.join(", "))
}
