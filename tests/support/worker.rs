//! A second process for the tests. It reports on stdout, one fact to a line, and ends when its stdin closes.
//!
//! | subcommand | what it does |
//! |---|---|
//! | `duplicates URL STRATEGY KEY COPIES LEASE_MS` | makes the same call many times at once |

mod rush;

use std::time::Duration;

use idem_runtime::{Decision, Error, Event, Idem, idempotent};
use tokio::sync::watch;
use tokio::task::JoinSet;

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["rush", url, claims, limit] => Ok(rush::run(url, claims.parse()?, limit.parse()?, gate()).await?),
        ["duplicates", url, strategy, key, copies, lease] => {
            let job = Job { key: key.into(), lease: Duration::from_millis(lease.parse()?), gate: gate() };
            Ok(duplicates(url, strategy == "token", job, copies.parse()?).await?)
        }
        _ => Err(format!("unknown subcommand or arguments: {arguments:?}").into()),
    }
}

/// Opens at the first line on stdin.
fn gate() -> watch::Receiver<bool> {
    let (open, gate) = watch::channel(false);
    std::thread::spawn(move || {
        std::io::stdin().lines().for_each(|_| _ = open.send(true));
        std::process::exit(1);
    });
    gate
}

/// Says `ready` once every copy runs, waits or is over. Then says `effect` for each body that passes the gate, and
/// each copy's result.
async fn duplicates(url: &str, is_token: bool, job: Job, copies: usize) -> Result<(), Error> {
    let (arrive, mut arrived) = watch::channel(0);
    let observer = move |event: &Event| {
        if matches!(event.decision, Decision::Claimed | Decision::Waiting | Decision::Refused(_)) {
            arrive.send_modify(|count| *count += 1);
        }
    };
    Idem::builder().store_timeout(Duration::from_mins(1)).observer(observer).connect(url).await?.install()?;
    let calls: JoinSet<_> = std::iter::repeat_n(job, copies)
        .map(|job| async move { if is_token { job.with_token().await } else { job.with_lock().await } })
        .collect();
    _ = arrived.wait_for(|count| *count >= copies).await;
    println!("ready");
    for result in calls.join_all().await {
        println!("{:?}", result.map_err(|error| error.kind()));
    }
    Ok(())
}

#[derive(Clone)]
struct Job {
    key: String,
    lease: Duration,
    gate: watch::Receiver<bool>,
}

impl Job {
    #[idempotent(key = "{self.key}", wait = "2m", lease = self.lease)]
    async fn with_lock(&self) -> Result<u32, Error> {
        Ok(self.run().await)
    }

    #[idempotent(key = "{self.key}", wait = "2m", lease = self.lease, strategy = "token")]
    async fn with_token(&self) -> Result<u32, Error> {
        Ok(self.run().await)
    }

    async fn run(&self) -> u32 {
        _ = self.gate.clone().wait_for(|open| *open).await;
        println!("effect");
        std::process::id()
    }
}
