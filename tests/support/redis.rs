//! A Redis server.

use tempfile::TempDir;

use crate::process::{Process, free_port};

/// A Redis of its own, which saves nothing unless it is told to. `IDEM_TEST_REDIS` names another program to run.
pub struct Redis {
    process: Option<Process>,
    /// Its port on 127.0.0.1.
    pub port: u16,
    options: Vec<String>,
    directory: TempDir,
}

impl Redis {
    /// Starts one with default settings.
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// Starts one with further command-line options.
    pub fn with(options: &[&str]) -> Self {
        let options = options.iter().map(ToString::to_string).collect();
        let mut redis = Self { process: None, port: free_port(), options, directory: TempDir::new().unwrap() };
        redis.restart();
        redis
    }

    /// Kills it.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Kills it, and starts it again on the same port and files.
    pub fn restart(&mut self) {
        self.stop();
        let program = std::env::var("IDEM_TEST_REDIS").unwrap_or_else(|_| "redis-server".into());
        let (port, directory) = (self.port.to_string(), self.directory.path());
        let mut command = vec![&*program, "--bind", "127.0.0.1", "--port", &port, "--save", ""];
        command.extend(["--dir", directory.to_str().unwrap()]);
        command.extend(self.options.iter().map(String::as_str));
        let log = directory.join("log");
        self.process.insert(Process::start(&command, &log, "KILL")).wait_for_port(self.port, &log);
    }

    /// Sends it a signal, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        assert!(self.process.as_ref().is_some_and(|process| process.signal(name)));
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs one command on a connection of its own.
    pub fn run<T: redis::FromRedisValue>(&self, command: &[&str]) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::Cmd::new().arg(command).query(&mut connection).unwrap()
    }
}
