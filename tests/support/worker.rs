//! A second process for the tests. It reports on stdout, one fact to a line, and ends when its stdin closes.
//!
//! | subcommand | what it does |
//! |---|---|
//! | `duplicates URL STRATEGY KEY COPIES LEASE_MS` | makes the same call many times at once |
//! | `migrate URL` | creates idem's table |
//! | `consume URL MESSAGES MOST` | applies the messages of a queue that delivers them all to everyone |

mod rush;

use std::time::Duration;

use idem_runtime::{Decision, Error, Event, Idem, idempotent, observed, sql};
use support::Db;
use tokio::sync::watch;
use tokio::task::JoinSet;

type Fallible = Result<(), Box<dyn std::error::Error>>;

#[tokio::main(worker_threads = 2)]
async fn main() -> Fallible {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["rush", url, claims, limit] => Ok(rush::run(url, claims.parse()?, limit.parse()?, gate()).await?),
        ["duplicates", url, strategy, key, copies, lease] => {
            let job = Job { key: key.into(), lease: Duration::from_millis(lease.parse()?), gate: gate() };
            Ok(duplicates(url, strategy == "token", job, copies.parse()?).await?)
        }
        [command, url, ref rest @ ..] => match url.split(':').next() {
            Some("postgres") => on_database::<sqlx::PgConnection>(command, url, rest).await,
            Some("mysql") => on_database::<sqlx::MySqlConnection>(command, url, rest).await,
            _ => on_database::<sqlx::SqliteConnection>(command, url, rest).await,
        },
        _ => Err(format!("too few arguments: {arguments:?}").into()),
    }
}

async fn on_database<C: Db>(command: &str, url: &str, arguments: &[&str]) -> Fallible {
    match (command, arguments) {
        ("migrate", []) => migrate(C::connect(url).await?).await,
        ("consume", [messages, most]) => consume(C::connect(url).await?, messages.parse()?, most.parse()?).await,
        _ => Err(format!("unknown subcommand or arguments: {command} {arguments:?}").into()),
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

/// Says `ready`, waits at the gate, and says how it went.
async fn migrate(mut db: impl Db) -> Fallible {
    println!("ready");
    gate().wait_for(|open| *open).await?;
    println!("{:?}", sql::migrate(&mut db).await);
    Ok(())
}

/// Says `ready` once it has applied a message, and `done` once it has seen them all. After applying `most` it waits at
/// the gate.
async fn consume(mut db: impl Db, messages: u32, most: u32) -> Fallible {
    let (mut gate, mut applied) = (gate(), 0);
    for message in 0..messages {
        let outcome = observed(apply(&mut db, message)).await;
        outcome.value?;
        applied += u32::from(!outcome.replayed);
        if applied == 1 && !outcome.replayed {
            println!("ready");
        }
        if applied == most {
            gate.wait_for(|open| *open).await?;
        }
    }
    println!("done");
    Ok(())
}

/// It takes two statements, so that a kill can fall between them.
#[idempotent(name = "queue.apply", key = "{message}", strategy = "unique", db = db, wait = "2m")]
async fn apply(db: &mut impl Db, message: u32) -> Fallible {
    db.run(format!("INSERT INTO effects VALUES ({message})")).await?;
    Ok(db.run("UPDATE orders SET cents = cents + 1 WHERE id = 1").await?)
}
