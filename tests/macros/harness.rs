//! What the tests of every topic share.

use std::future::Future;
use std::sync::{Arc, Mutex};

use idem_runtime::{Call, Idem};

/// Runs `test` with a store of its own and a clock that skips pauses. It also proves that `test` is `Send`.
pub fn run(test: impl Future<Output = ()> + Send) {
    run_local(test);
}

/// The same for a test that is not `Send`.
pub fn run_local(test: impl Future<Output = ()>) {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    tokio.block_on(async { Idem::memory().scope(Box::pin(test)).await });
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    Idem(idem_runtime::ErrorKind),
    Flaky,
}

impl From<idem_runtime::Error> for Fault {
    fn from(refusal: idem_runtime::Error) -> Self {
        Self::Idem(refusal.kind())
    }
}

/// Fails a call's first attempt.
pub fn flake() -> Result<(), Fault> {
    if Call::current().unwrap().attempt() == 1 { Err(Fault::Flaky) } else { Ok(()) }
}

/// The order in which values were dropped.
#[derive(Clone, Default)]
pub struct Drops(Arc<Mutex<String>>);

impl Drops {
    pub fn guard(&self, name: char) -> Guard {
        Guard(name, self.clone())
    }

    pub fn order(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

/// A value that notes when it is dropped. Its clones do so in capitals.
pub struct Guard(char, Drops);

impl Clone for Guard {
    fn clone(&self) -> Self {
        self.1.guard(self.0.to_ascii_uppercase())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.1.0.lock().unwrap().push(self.0);
    }
}
