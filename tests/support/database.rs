//! Throw-away databases.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use sqlx::{AssertSqlSafe, Connection, Executor};
use tempfile::TempDir;

use crate::process::{Process, free_port};
use crate::scratch;

/// An empty database of its own.
#[derive(Clone)]
pub struct Database {
    /// Its URL.
    pub url: String,
    /// The port of its server, or zero for a file.
    pub port: u16,
    _directory: Option<Arc<TempDir>>,
}

impl Database {
    /// A file.
    #[expect(clippy::unused_async, reason = "all three are made alike")]
    pub async fn sqlite() -> Self {
        let directory = TempDir::new().unwrap();
        let url = format!("sqlite:{}?mode=rwc", directory.path().join("test.db").display());
        Self { url, port: 0, _directory: Some(directory.into()) }
    }

    /// A schema on the PostgreSQL server that this process's tests share.
    pub async fn postgres() -> Self {
        static SERVER: LazyLock<Server> = LazyLock::new(|| Server::postgres(&["-c", "fsync=off"]));
        SERVER.postgres_schema().await
    }

    /// A database on the MariaDB server that this process's tests share.
    pub async fn mysql() -> Self {
        static SERVER: LazyLock<Server> = LazyLock::new(Server::mysql);
        let (port, name) = (SERVER.port, fresh_name());
        let server = format!("mysql://root@127.0.0.1:{port}");
        create::<sqlx::MySqlConnection>(&server, format!("CREATE DATABASE {name}")).await;
        Self { url: format!("{server}/{name}"), port, _directory: None }
    }
}

fn fresh_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("test_{}", NEXT.fetch_add(1, Relaxed))
}

/// A server takes connections a little before it serves them.
async fn create<C: Connection>(url: &str, sql: String)
where
    for<'c> &'c mut C: Executor<'c>,
{
    for _ in 0..600 {
        if let Ok(mut connection) = C::connect(url).await {
            connection.execute(AssertSqlSafe(sql)).await.unwrap();
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    panic!("cannot connect to {url}");
}

/// A database server. Its files go when it does.
pub struct Server {
    /// Its port on 127.0.0.1.
    pub port: u16,
    command: Vec<String>,
    stop: &'static str,
    process: Option<Process>,
    directory: PathBuf,
    _cleaner: Process,
}

impl Server {
    /// Starts PostgreSQL with further command-line options.
    pub fn postgres(options: &[&str]) -> Self {
        let mut server = Self::new("QUIT");
        let (data, port) = (server.directory.join("data").display().to_string(), server.port.to_string());
        // It refuses to run as root.
        let mut launcher = vec!["env"];
        if is_root() {
            run(&["chown", "nobody", server.directory.to_str().unwrap()]);
            launcher = vec!["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"];
        }
        let (initdb, postgres) = (postgres_program("initdb"), postgres_program("postgres"));
        run(&[
            &launcher[..],
            &[&initdb, "-D", &data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale"],
        ]
        .concat());
        let settings = [&*postgres, "-D", &data, "-p", &port, "-h", "127.0.0.1", "-k", "", "-N", "500"];
        server.start(&[&launcher[..], &settings, options].concat());
        server
    }

    /// Starts MariaDB, or the MySQL whose `mysqld` the variable `IDEM_TEST_MYSQL` names.
    fn mysql() -> Self {
        let mut server = Self::new("KILL");
        let at = |option: &str, name: &str| format!("--{option}={}", server.directory.join(name).display());
        let (data, socket, tmp, port) =
            (at("datadir", "data"), at("socket", "socket"), at("tmpdir", ""), format!("--port={}", server.port));
        let mut common = vec!["--no-defaults", &data, &tmp, "--innodb-flush-log-at-trx-commit=0"];
        common.extend(is_root().then_some("--user=root"));
        let mut settings = vec![&*socket, &port, "--bind-address=127.0.0.1", "--max-connections=500"];
        let program = if let Ok(mysqld) = std::env::var("IDEM_TEST_MYSQL") {
            run(&[&[&*mysqld], &common[..], &["--initialize-insecure"]].concat());
            settings.extend(["--mysqlx=OFF", "--skip-log-bin"]);
            mysqld
        } else {
            run(&[
                &["mariadb-install-db"],
                &common[..],
                &["--auth-root-authentication-method=normal", "--skip-test-db"],
            ]
            .concat());
            if Path::new("/usr/sbin/mariadbd").exists() { "/usr/sbin/mariadbd" } else { "mariadbd" }.into()
        };
        server.start(&[&[&*program], &common[..], &settings].concat());
        server
    }

    fn new(stop: &'static str) -> Self {
        let (directory, cleaner) = scratch::with_cleaner();
        Self { port: free_port(), command: Vec::new(), stop, process: None, directory, _cleaner: cleaner }
    }

    fn start(&mut self, command: &[&str]) {
        self.command = command.iter().map(ToString::to_string).collect();
        self.restart();
    }

    /// Stops it without a clean shutdown, and starts it again on the same port and files.
    pub fn restart(&mut self) {
        self.process = None;
        let (command, log): (Vec<_>, _) =
            (self.command.iter().map(String::as_str).collect(), self.directory.join("log"));
        self.process.insert(Process::start(&command, &log, self.stop)).wait_for_port(self.port, &log);
    }

    /// A new schema on this PostgreSQL server, which is much quicker to make than a database.
    pub async fn postgres_schema(&self) -> Database {
        let (server, name) = (format!("postgres://postgres@127.0.0.1:{}/postgres", self.port), fresh_name());
        create::<sqlx::PgConnection>(&server, format!("CREATE SCHEMA {name}")).await;
        Database { url: format!("{server}?options[search_path]={name}"), port: self.port, _directory: None }
    }
}

/// Debian keeps the server's programs out of `PATH`.
fn postgres_program(name: &str) -> String {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = versions.map(|version| version.path().join("bin").join(name)).filter(|path| path.exists()).max();
    newest.map_or_else(|| name.into(), |path| path.display().to_string())
}

fn is_root() -> bool {
    Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n")
}

fn run(command: &[&str]) {
    let output = Command::new(command[0]).args(&command[1..]).current_dir("/").output();
    let output =
        output.unwrap_or_else(|error| panic!("{}: {error}; scripts/test installs what the tests need", command[0]));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
}
