//! The conformance suite, on every store.

mod memory {
    idem_runtime::conformance_tests!(idem_runtime::store::MemoryStore::default());
}

mod redis {
    idem_runtime::conformance_tests!(#[ignore = "needs Redis"] with {
        let server = support::Redis::start();
        (idem_runtime::store::RedisOptions::default().connect(&server.url()).await.unwrap(), server)
    });
}

macro_rules! on_database {
    ($name:ident, $database:ty $(, $ignore:meta)?) => {
        mod $name {
            idem_runtime::conformance_tests!($(#[$ignore])? with {
                let (database, timeout) = (support::Database::$name().await, std::time::Duration::from_secs(30));
                (idem_runtime::store::SqlStore::connect::<$database>(&database.url, timeout).await.unwrap(), database)
            });
        }
    };
}

on_database!(sqlite, sqlx::Sqlite);
on_database!(postgres, sqlx::Postgres, ignore = "needs PostgreSQL");
on_database!(mysql, sqlx::MySql, ignore = "needs MariaDB");
