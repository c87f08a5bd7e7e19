//! Submit and poll: an endpoint enqueues a slow registration and returns at once, a consumer does the work, and one
//! function answers the polls of any operation.
//!
//! `cargo run --example registration` uses a tokio channel. With `IDEM_URL=redis://127.0.0.1` it uses a Redis Streams
//! consumer group, which delivers a message again until it is acknowledged.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use idem_runtime::{ErrorKind, Idem, Key, Status, idempotent, key};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};
use tokio::time::sleep;

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

const REGISTER: &str = "users.register";

#[derive(Serialize, Deserialize)]
struct Request {
    user_id: u64,
    /// The client's serial number for this call, by which it polls.
    call_sn: String,
    email: String,
}

#[derive(Serialize, Deserialize)]
struct Account {
    number: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
enum Rejection {
    #[error("the address is malformed")]
    MalformedAddress,
}

#[derive(Debug, thiserror::Error)]
enum RegisterError {
    #[error("refused as {:?}", .0.kind())]
    Idem(#[from] idem_runtime::Error),
    #[error("rejected: {0}")]
    Rejected(#[from] Rejection),
    #[error("the directory is busy")]
    Busy,
}

impl RegisterError {
    fn rejection(&self) -> Option<Rejection> {
        if let Self::Rejected(rejection) = self { Some(rejection.clone()) } else { None }
    }
}

#[derive(Default)]
struct Directory {
    tries: AtomicU32,
    accounts: AtomicU32,
}

impl Directory {
    /// The slow work. A consumer has other messages to get on with, so it does not wait for a duplicate.
    #[idempotent(
        name = REGISTER,
        key = "{request.user_id}:{request.call_sn}",
        ttl = "10m",
        wait = 0,
        final_err = RegisterError::rejection
    )]
    async fn register(&self, request: &Request) -> Result<Account, RegisterError> {
        sleep(Duration::from_millis(100)).await;
        if !request.email.contains('@') {
            return Err(Rejection::MalformedAddress.into());
        }
        if self.tries.fetch_add(1, Relaxed) == 1 {
            return Err(RegisterError::Busy);
        }
        Ok(Account { number: self.accounts.fetch_add(1, Relaxed) + 1 })
    }
}

/// The endpoint that takes a registration.
async fn submit(queue: &Queue, request: &Request) -> Fallible<Value> {
    queue.send(serde_json::to_string(request)?).await?;
    Ok(json!({ "state": "processing" }))
}

/// The endpoint that answers polls, whatever the operation. It holds each for up to `patience`.
async fn poll(operation: &str, key: Key, patience: Duration) -> Fallible<Value> {
    Ok(match Idem::current()?.record(operation, key).wait(patience).await? {
        Status::Done(result) => json!({ "state": "done", "result": result }),
        Status::Failed(reason) => json!({ "state": "rejected", "reason": reason }),
        // In the queue, at work, back in the queue, or with an operator.
        Status::Unknown | Status::Running | Status::Released | Status::Interrupted => json!({ "state": "processing" }),
    })
}

/// What to tell the queue.
#[derive(Clone, Copy, Debug)]
enum Verdict {
    Acknowledge,
    Requeue,
    DeadLetter,
}

impl Verdict {
    fn on<T>(result: &Result<T, RegisterError>) -> Self {
        match result {
            Ok(_) | Err(RegisterError::Rejected(_)) => Self::Acknowledge,
            Err(RegisterError::Busy) => Self::Requeue,
            Err(RegisterError::Idem(refusal)) => match refusal.kind() {
                ErrorKind::AlreadyDone => Self::Acknowledge,
                // `InProgress` among them: the consumer that is at work may yet fail.
                _ if refusal.is_retryable() => Self::Requeue,
                // `Interrupted`, `PayloadMismatch`, `MissingKey`: somebody has to look.
                _ => Self::DeadLetter,
            },
        }
    }
}

/// Works until `count` messages have left the queue for good.
async fn consume(queue: &Queue, directory: &Directory, mut count: usize) -> Fallible {
    while count > 0 {
        let message = queue.receive().await?;
        let request: Request = serde_json::from_str(&message.body)?;
        let result = directory.register(&request).await;
        let verdict = Verdict::on(&result);
        let ending = result.map_or_else(|error| error.to_string(), |account| format!("account {}", account.number));
        println!("consumer: user {}, {}: {ending} -> {verdict:?}", request.user_id, request.email);
        queue.settle(message, verdict).await?;
        count -= usize::from(!matches!(verdict, Verdict::Requeue));
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Fallible {
    let url = std::env::var("IDEM_URL").unwrap_or_else(|_| "memory://".into());
    // A namespace and a stream of its own make each run a fresh start.
    let run = format!("registration-{}", fastrand::u64(..));
    Idem::builder().namespace(&run).connect(&url).await?.install()?;
    let queue =
        if url.starts_with("redis") { Queue::Stream(Stream::create(&url, run).await?) } else { Queue::channel() };

    let requests = [
        (1, "ada@example.com"),
        (1, "ada@example.com"), // A double click.
        (1, "eve@example.com"), // The same serial number, for another request.
        (2, "bob@example.com"), // The directory is busy the first time.
        (3, "no address"),
    ];
    let call_sn = "sn-1";
    for (user_id, email) in requests {
        let request = Request { user_id, call_sn: call_sn.into(), email: email.into() };
        println!("submit:   user {user_id}: {}", submit(&queue, &request).await?);
    }

    let client = async {
        for user_id in 1..=3 {
            for patience in [Duration::ZERO, Duration::from_secs(30)] {
                println!("poll:     user {user_id}: {}", poll(REGISTER, key!("{user_id}:{call_sn}"), patience).await?);
            }
        }
        Ok(())
    };
    let directory = Directory::default();
    tokio::try_join!(consume(&queue, &directory, requests.len()), client)?;
    println!("accounts created: {}", directory.accounts.into_inner());
    queue.delete().await
}

/// The application's queue. idem has none of its own, and asks only that a message arrives at least once.
enum Queue {
    Channel(mpsc::UnboundedSender<String>, Mutex<mpsc::UnboundedReceiver<String>>),
    Stream(Stream),
}

struct Message {
    /// Empty on a channel.
    id: String,
    body: String,
}

impl Queue {
    fn channel() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self::Channel(sender, receiver.into())
    }

    async fn send(&self, body: String) -> Fallible {
        match self {
            Self::Channel(sender, _) => Ok(sender.send(body)?),
            Self::Stream(stream) => stream.run(&["XADD", &stream.name, "*", "body", &body]).await,
        }
    }

    async fn receive(&self) -> Fallible<Message> {
        match self {
            Self::Channel(_, receiver) => Ok(Message {
                id: String::new(),
                body: receiver.lock().await.recv().await.ok_or("the queue is closed")?,
            }),
            Self::Stream(stream) => stream.receive().await,
        }
    }

    async fn settle(&self, message: Message, verdict: Verdict) -> Fallible {
        match (self, verdict) {
            (Self::Channel(..), Verdict::Requeue) => self.send(message.body).await,
            // A stream delivers again whatever is not acknowledged, just as if its consumer had died.
            (Self::Channel(..), _) | (Self::Stream(_), Verdict::Requeue) => Ok(()),
            (Self::Stream(stream), Verdict::Acknowledge) => stream.acknowledge(&message).await,
            (Self::Stream(stream), Verdict::DeadLetter) => {
                stream.run::<()>(&["XADD", &stream.dead_letters, "*", "body", &message.body]).await?;
                stream.acknowledge(&message).await
            }
        }
    }

    async fn delete(self) -> Fallible {
        match self {
            Self::Channel(..) => Ok(()),
            Self::Stream(stream) => stream.run(&["DEL", &stream.name, &stream.dead_letters]).await,
        }
    }
}

/// A Redis stream with one consumer group.
struct Stream {
    connection: redis::aio::MultiplexedConnection,
    name: String,
    dead_letters: String,
}

/// Each with its id, and its field's name and value.
type Entries = Vec<(String, [String; 2])>;

impl Stream {
    const GROUP: &str = "registrars";
    const CONSUMER: &str = "registrar-1";
    const REDELIVER_AFTER_MS: &str = "300";

    async fn create(url: &str, name: String) -> Fallible<Self> {
        let connection = redis::Client::open(url)?.get_multiplexed_async_connection().await?;
        let stream = Self { connection, dead_letters: format!("{name}:dead"), name };
        stream.run::<()>(&["XGROUP", "CREATE", &stream.name, Self::GROUP, "0", "MKSTREAM"]).await?;
        Ok(stream)
    }

    /// The next message that is overdue, or else new.
    async fn receive(&self) -> Fallible<Message> {
        let (name, group, consumer) = (&*self.name, Self::GROUP, Self::CONSUMER);
        loop {
            let reclaim = ["XAUTOCLAIM", name, group, consumer, Self::REDELIVER_AFTER_MS, "0", "COUNT", "1"];
            let (_cursor, mut entries, _deleted): (String, Entries, Vec<String>) = self.run(&reclaim).await?;
            if entries.is_empty() {
                let read = ["XREADGROUP", "GROUP", group, consumer, "COUNT", "1", "BLOCK", "50", "STREAMS", name, ">"];
                entries.extend(self.run::<Vec<(String, Entries)>>(&read).await?.into_iter().flat_map(|(_, new)| new));
            }
            if let Some((id, [_, body])) = entries.pop() {
                return Ok(Message { id, body });
            }
        }
    }

    async fn acknowledge(&self, message: &Message) -> Fallible {
        self.run(&["XACK", &self.name, Self::GROUP, &message.id]).await
    }

    async fn run<T: redis::FromRedisValue>(&self, command: &[&str]) -> Fallible<T> {
        Ok(redis::Cmd::new().arg(command).query_async(&mut self.connection.clone()).await?)
    }
}
