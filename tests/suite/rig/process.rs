//! Other processes.

use std::process::{Command, Stdio};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

/// The `worker` program. It does not outlive this value.
pub struct Worker {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Worker {
    pub fn start(arguments: &[&str]) -> Self {
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_worker"));
        let mut child =
            command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub async fn ready(&mut self) {
        assert_eq!(self.output.next_line().await.unwrap().as_deref(), Some("ready"));
    }

    /// Opens its gate, and returns all that it says until it ends.
    pub async fn finish(mut self) -> Vec<String> {
        // It is gone already if nothing waited at the gate.
        _ = self.child.stdin.as_mut().unwrap().write_all(b"go\n").await;
        let mut lines = Vec::new();
        while let Some(line) = self.output.next_line().await.unwrap() {
            lines.push(line);
        }
        lines
    }

    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }
}

/// Runs the calling test again in a process of its own, where `test` may change what is process-wide.
pub async fn alone(test: impl Future<Output = ()>) {
    const MARK: &str = "IDEM_TEST_ALONE";
    if std::env::var_os(MARK).is_some() {
        return test.await;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    let output = again.args(["--exact", std::thread::current().name().unwrap()]).env(MARK, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}
