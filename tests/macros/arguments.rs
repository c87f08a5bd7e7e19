//! What becomes of the arguments from one attempt to the next.

use std::cell::Cell;
use std::fmt::Display;

use async_trait::async_trait;
use idem_runtime::{idempotent, retryable};
use tokio::task::yield_now;

use crate::harness::{Drops, Fault, Guard, flake, run};

/// Neither `Clone` nor `Sync`.
#[derive(Default)]
struct Connection(Cell<u32>);

impl Connection {
    fn query(&self) -> u32 {
        self.0.set(self.0.get() + 1);
        self.0.get()
    }

    #[retryable(lend(self, other), recover = Self::count)]
    async fn fail(self, other: Self) -> Result<u32, Fault> {
        self.query();
        yield_now().await;
        other.query();
        Err(Fault::Flaky)
    }

    async fn count(self, _: Fault, other: Self) -> Result<u32, Fault> {
        yield_now().await;
        Ok(self.0.get() + other.0.get())
    }
}

#[test]
fn each_attempt_starts_from_the_owned_arguments_and_shares_the_borrowed() {
    #[retryable]
    async fn push(mut owned: Vec<u8>, borrowed: &mut Vec<u8>) -> Result<Vec<u8>, Fault> {
        owned.push(1);
        borrowed.push(1);
        flake().map(|()| owned)
    }
    let mut borrowed = Vec::new();
    run(async { assert_eq!(push(vec![0], &mut borrowed).await, Ok(vec![0, 1])) });
    assert_eq!(borrowed, [1, 1]);
}

#[test]
fn lent_arguments_last_through_all_attempts_and_reach_recover() {
    run(async { assert_eq!(Connection::default().fail(Connection::default()).await, Ok(6)) });
}

#[test]
fn arguments_can_be_lent_under_async_trait() {
    #[async_trait]
    trait Query {
        async fn twice(self, pair: (Connection, u32)) -> Result<u32, Fault>;
    }
    #[async_trait]
    impl Query for Connection {
        #[retryable(lend(self, other))]
        async fn twice(self, (other, base): (Connection, u32)) -> Result<u32, Fault> {
            yield_now().await;
            let sum = base + self.query() + other.query();
            flake().map(|()| sum)
        }
    }
    run(async { assert_eq!(Connection::default().twice((Connection::default(), 10)).await, Ok(14)) });
}

#[test]
fn locals_drop_first_and_then_the_arguments_in_reverse() {
    macro_rules! assert_order {
        ($order:literal, $name:ident: $(#[$attribute:meta])*) => {{
            $(#[$attribute])*
            async fn $name(id: char, a: Guard, _b: Guard, c: Guard, drops: &Drops) -> Result<(), Fault> {
                let _local = drops.guard(id);
                let _used_out_of_order = (&c, &a);
                yield_now().await;
                Ok(())
            }
            let drops = Drops::default();
            run(async { $name('x', drops.guard('a'), drops.guard('b'), drops.guard('c'), &drops).await.unwrap() });
            assert_eq!(drops.order(), $order);
        }};
    }
    assert_order!("xcba", plain:);
    assert_order!("xcba", keyed: #[idempotent(key = "{id}", compare())]);
    assert_order!("xCBAcba", retried: #[retryable]);
    assert_order!("xCBAcba", both: #[retryable] #[idempotent(key = "{id}", compare())]);
}

#[test]
fn lent_and_ignored_arguments_drop_in_their_turn() {
    #[retryable(lend(a, c))]
    async fn retried(a: Guard, _: Guard, c: Guard) -> Result<(), Fault> {
        let _used = (&a, &c);
        Ok(())
    }
    #[idempotent(key = "{id}", compare())]
    async fn keyed(id: u8, _a: Guard, _: Guard, _c: Guard) -> Result<(), Fault> {
        Ok(())
    }
    let drops = Drops::default();
    run(async {
        retried(drops.guard('a'), drops.guard('b'), drops.guard('c')).await.unwrap();
        for _first_and_replayed in 0..2 {
            keyed(1, drops.guard('a'), drops.guard('b'), drops.guard('c')).await.unwrap();
        }
    });
    assert_eq!(drops.order(), "cba".repeat(3));
}

#[test]
fn recover_gets_the_named_arguments_as_they_were_passed() {
    #[retryable(recover = fallback)]
    async fn fetch(mut name: String, _: u8, (a, b): (u8, u8), #[cfg(false)] gone: u8) -> Result<String, Fault> {
        name.clear();
        Err(Fault::Flaky)
    }
    async fn fallback(error: Fault, name: String, a: u8, b: u8) -> Result<String, Fault> {
        yield_now().await;
        Ok(format!("{error:?} {name} {a} {b}"))
    }
    run(async { assert_eq!(fetch("x".into(), 0, (1, 2)).await.unwrap(), "Flaky x 1 2") });
}

#[test]
fn a_retried_function_can_return_a_borrow_or_impl_trait() {
    #[retryable]
    async fn first_word(text: &str) -> Result<&str, Fault> {
        flake().map(|()| &text[..1])
    }
    #[retryable]
    async fn opaque(n: u8) -> Result<impl Display, Fault> {
        flake()?;
        Ok(n)
    }
    run(async {
        assert_eq!(first_word("a b").await, Ok("a"));
        assert_eq!(opaque(7).await.unwrap().to_string(), "7");
    });
}

#[test]
fn arguments_may_be_named_like_generated_variables() {
    #[retryable(timeout = 60, attempts = attempts)]
    #[idempotent(key = "{plan}:{call}", on_interrupt = "rerun")]
    #[expect(clippy::too_many_arguments)]
    async fn sum(
        plan: u32,
        call: u32,
        returns: u32,
        policy: u32,
        timeout: u32,
        attempts: u32,
        output: u32,
        error: u32,
    ) -> Result<u32, Fault> {
        flake().map(|()| plan + call + returns + policy + timeout + attempts + output + error)
    }
    run(async { assert_eq!(sum(1, 1, 1, 1, 1, 2, 1, 1).await, Ok(9)) });
}

#[test]
fn a_macro_can_supply_any_part_of_the_function() {
    macro_rules! operation {
        ($vis:vis $name:ident($id:ident, $log:ident: $ty:ty) -> $output:ty, $key:literal, $ttl:expr, $body:block) => {
            #[retryable]
            #[idempotent(key = $key, ttl = $ttl, skip($log))]
            $vis async fn $name($id: u32, $log: $ty) -> $output $body
        };
    }
    operation!(note(id, log: &mut Vec<u32>) -> Result<(), Fault>, "{id}", "1h", {
        log.push(id);
        flake()
    });
    let mut log = Vec::new();
    run(async {
        note(7, &mut log).await.unwrap();
        note(7, &mut log).await.unwrap();
    });
    assert_eq!(log, [7, 7]);
}
