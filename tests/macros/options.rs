//! Options as people type them, and what their expressions can refer to.

use std::time::Duration;

use async_trait::async_trait;
use idem_runtime::{ErrorKind, Idem, idempotent, retryable};
use tokio::time::Instant;

use crate::harness::{Fault, flake, run};

#[test]
fn a_duration_has_many_spellings() {
    macro_rules! assert_means {
        ($($spelling:expr => $millis:expr,)*) => {$({
            #[retryable(delay = $spelling, max_delay = "30d", jitter = false,)]
            async fn once_more() -> Result<(), Fault> {
                flake()
            }
            run(async {
                let start = Instant::now();
                once_more().await.unwrap();
                assert_eq!(start.elapsed().as_millis(), $millis, "{}", stringify!($spelling));
            });
        })*};
    }
    const TICK: Duration = Duration::from_millis(5);
    assert_means! {
        30 => 30_000,
        1_000u64 => 1_000_000,
        "30" => 30_000,
        "30s" => 30_000,
        "30 s" => 30_000,
        "250ms" => 250,
        "1.5s" => 1500,
        "1h30m" => 5_400_000,
        "1h 30min" => 5_400_000,
        "7d" => 604_800_000,
        TICK * 2 => 10,
    }
}

struct Client {
    idem: Idem,
    attempts: u32,
    fallback: u32,
}

impl Client {
    #[retryable(attempts = self.attempts, when = |e| *e == Fault::Flaky && retries, runtime = self.idem)]
    #[idempotent(key = "{id}", skip(retries), on_refusal = |_| Ok(self.fallback + id))]
    async fn send(&self, id: u32, retries: bool, cents: u32) -> Result<u32, Fault> {
        flake().map(|()| cents)
    }
}

#[test]
fn expressions_can_use_self_and_the_arguments() {
    run(async {
        let client = |attempts| Client { idem: Idem::memory(), attempts, fallback: 100 };
        assert_eq!(client(1).send(1, true, 5).await, Err(Fault::Flaky));
        assert_eq!(client(2).send(1, false, 5).await, Err(Fault::Flaky));
        assert_eq!(client(2).send(1, true, 6).await, Ok(6));
        let client = client(2);
        assert_eq!(client.send(1, true, 5).await, Ok(5), "each client has a store of its own");
        assert_eq!(client.send(1, true, 6).await, Ok(101));
    });
}

#[test]
fn self_means_the_same_under_async_trait() {
    #[async_trait]
    trait Api {
        async fn fetch(&self, id: u32) -> Result<u32, Fault>;
    }
    #[async_trait]
    impl Api for Client {
        #[retryable(attempts = self.attempts)]
        #[idempotent(key = "{self.fallback}:{id}", compare(self.attempts), runtime = self.idem)]
        async fn fetch(&self, id: u32) -> Result<u32, Fault> {
            flake().map(|()| id)
        }
    }
    run(async {
        let mut client = Client { idem: Idem::memory(), attempts: 2, fallback: 0 };
        assert_eq!(client.fetch(1).await, Ok(1));
        client.attempts = 3;
        assert_eq!(client.fetch(1).await, Err(Fault::Idem(ErrorKind::PayloadMismatch)));
    });
}

#[test]
fn on_refusal_serves_an_error_type_that_knows_nothing_of_idem() {
    #[idempotent(key = "{id}", on_refusal = |refusal| Err(format!("{:?}", refusal.kind())))]
    async fn pay(id: &str) -> Result<(), String> {
        Ok(())
    }
    run(async { assert_eq!(pay("").await, Err("MissingKey".into())) });
}
