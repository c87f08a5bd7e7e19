//! What a detached call takes along.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use idem_runtime::{idempotent, retryable};
use tokio::time::{sleep, timeout};

use crate::harness::{Drops, Fault, Guard, flake, run};

#[derive(Clone, Debug)]
struct Shop(u32);

impl Shop {
    #[idempotent(key = "{id}", detach)]
    async fn borrowed(&self, id: &str, items: &[u8], note: &'static str) -> Result<String, Fault> {
        Ok(format!("{self:?} {id} {items:?} {note}"))
    }

    #[retryable(timeout = 60)]
    #[idempotent(key = "{id}", detach)]
    async fn counted(self: Arc<Self>, id: u32, mut items: Vec<u32>) -> Result<Vec<u32>, Fault> {
        items.push(self.0 + id);
        flake().map(|()| items)
    }
}

#[test]
fn borrowed_arguments_are_cloned_and_keep_their_types() {
    run(async { assert_eq!(Shop(1).borrowed("a", &[2], "b").await.unwrap(), "Shop(1) a [2] b") });
}

#[test]
fn each_detached_attempt_gets_its_own_arguments() {
    run(async { assert_eq!(Arc::new(Shop(1)).counted(2, vec![0]).await, Ok(vec![0, 3])) });
}

#[test]
fn an_async_trait_method_can_detach() {
    #[async_trait]
    trait Sell {
        async fn sell(&self, id: &str) -> Result<String, Fault>;
    }
    #[async_trait]
    impl Sell for Shop {
        #[idempotent(key = "{self.0}:{id}", detach)]
        async fn sell(&self, id: &str) -> Result<String, Fault> {
            Ok(format!("{} {id}", self.0))
        }
    }
    run(async { assert_eq!(Shop(1).sell("a").await.unwrap(), "1 a") });
}

#[test]
fn unused_arguments_last_as_long_as_the_body_does() {
    #[idempotent(key = "{id}", compare(), detach)]
    async fn slow(id: u8, _a: Guard, _: Guard) -> Result<(), Fault> {
        sleep(Duration::from_secs(2)).await;
        Ok(())
    }
    let drops = Drops::default();
    run(async {
        timeout(Duration::from_secs(1), slow(1, drops.guard('a'), drops.guard('b'))).await.unwrap_err();
        assert_eq!(drops.order(), "");
        sleep(Duration::from_secs(2)).await;
        assert_eq!(drops.order(), "ba");
    });
}
