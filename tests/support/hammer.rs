//! One process of the chaos run: `hammer URL LEDGER` makes calls until it is killed.
//!
//! Each effect is a line in the ledger, a file that idem knows nothing of. So is each result that a caller gets. All
//! processes draw their keys from a window that slides with the time, so they keep sending each other's duplicates.

use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use idem_runtime::{ErrorKind, Idem, idempotent, quota};

static LEDGER: OnceLock<File> = OnceLock::new();

/// Appends in one write, so that processes do not mix their lines.
fn note(line: &str) {
    LEDGER.get().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
}

#[derive(Debug, thiserror::Error)]
enum Failed {
    #[error(transparent)]
    Idem(#[from] idem_runtime::Error),
    #[error("it failed before its effect")]
    Harmlessly,
}

async fn effect(key: &str) -> Result<u64, Failed> {
    if fastrand::u8(..10) == 0 {
        return Err(Failed::Harmlessly);
    }
    let receipt = fastrand::u64(..);
    note(&format!("ran {key} {receipt}"));
    tokio::time::sleep(Duration::from_millis(fastrand::u64(..2))).await;
    Ok(receipt)
}

#[idempotent(key = "{key}", ttl = "1h", lease = "1s", wait = "20ms")]
async fn pay(key: &str) -> Result<u64, Failed> {
    effect(key).await
}

#[idempotent(key = "{token}", ttl = "1h", lease = "1s", wait = "20ms", strategy = "token")]
async fn submit(token: &str) -> Result<u64, Failed> {
    effect(token).await
}

/// The key is `prize/number`.
#[idempotent(key = "{key}", ttl = "1h", lease = "1s", wait = "20ms")]
#[quota(name = "prizes", key = "{prize}", limit = 5)]
async fn win(key: &str, prize: u128) -> Result<u64, Failed> {
    effect(key).await
}

async fn log(key: &str, call: impl Future<Output = Result<u64, Failed>>) {
    match call.await {
        Ok(receipt) => note(&format!("got {key} {receipt}")),
        Err(Failed::Harmlessly) => note("failed"),
        Err(Failed::Idem(error)) => {
            note(error.kind().code());
            if error.kind() == ErrorKind::Store {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

async fn keep_calling(idem: Idem) {
    loop {
        let number = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() + fastrand::u128(..200);
        match fastrand::u8(..10) {
            0 if let Ok(token) = idem.issue_token(()).await => {
                let token = token.as_str();
                tokio::join!(log(token, submit(token)), log(token, submit(token)));
                log(token, submit(token)).await;
            }
            1..3 => {
                let (prize, key) = (number / 20, format!("{}/{number}", number / 20));
                log(&key, win(&key, prize)).await;
            }
            _ => {
                let key = format!("{number}-{}", fastrand::u8(..4));
                log(&key, pay(&key)).await;
            }
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let [_, url, ledger] = &std::env::args().collect::<Vec<_>>()[..] else { panic!("usage: hammer URL LEDGER") };
    LEDGER.set(File::options().append(true).open(ledger).unwrap()).unwrap();
    let idem = loop {
        match Idem::connect(url).await {
            Ok(idem) => break idem,
            Err(error) => eprintln!("{error}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    };
    idem.install().unwrap();
    (0..32).map(|_| keep_calling(idem.clone())).collect::<tokio::task::JoinSet<_>>().join_all().await;
}
