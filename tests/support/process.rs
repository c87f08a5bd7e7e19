//! A child process that does not outlive the test, however the test ends.

use std::net::{TcpListener, TcpStream, UdpSocket};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

/// Runs the server, says its id, and kills it when stdin closes. That happens also when the test itself is killed.
const SUPERVISOR: &str = r#"log=$1; shift; "$@" >>"$log" 2>&1 </dev/null & echo $!; read -r _; kill -"$STOP" $!; wait"#;

/// A server under a supervisor.
pub struct Process {
    supervisor: Child,
    id: String,
}

impl Process {
    /// Starts `command`, with its output in `log`. The signal `stop` ends it.
    pub fn start(command: &[&str], log: &Path, stop: &str) -> Self {
        let mut supervisor = Command::new("sh")
            .args(["-c", SUPERVISOR, "sh"])
            .arg(log)
            .args(command)
            .env("STOP", stop)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("cannot start sh");
        let mut id = String::new();
        std::io::BufRead::read_line(&mut std::io::BufReader::new(supervisor.stdout.take().unwrap()), &mut id).unwrap();
        Self { supervisor, id: id.trim().into() }
    }

    /// Waits until it listens on `port`, or else panics with its `log`.
    pub fn wait_for_port(&self, port: u16, log: &Path) {
        for _ in 0..6000 {
            if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                return;
            }
            if !self.signal("0") {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        let log = std::fs::read_to_string(log).unwrap_or_default();
        panic!("the server did not start; scripts/test installs what the tests need\n{log}");
    }

    /// Sends it a signal, such as `STOP`, and tells whether it was there to get it.
    pub fn signal(&self, name: &str) -> bool {
        signal(&self.id, name)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.supervisor.stdin.take());
        _ = self.supervisor.wait();
    }
}

pub(crate) fn signal(id: &str, name: &str) -> bool {
    let kill = Command::new("sh").args(["-c", r#"kill -"$0" "$1""#, name, id]).stderr(Stdio::null()).status();
    kill.is_ok_and(|status| status.success())
}

/// A loopback port that nothing listens on, and that no running test process has handed out before.
///
/// It lies below the range from which the system draws the ports of outgoing connections, so it stays free while
/// its server restarts.
pub fn free_port() -> u16 {
    // The UDP port of that number reserves it also while its server is down, and until this process ends.
    static RESERVED: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    let reserve = |port| {
        let reservation = UdpSocket::bind(("127.0.0.1", port)).ok()?;
        TcpListener::bind(("127.0.0.1", port)).ok().map(|_| (port, reservation))
    };
    let (port, reservation) = (0..1000).find_map(|_| reserve(fastrand::u16(10_000..32_000))).expect("no free port");
    RESERVED.lock().unwrap().push(reservation);
    port
}
