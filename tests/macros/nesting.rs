//! Annotated calls inside each other: what they add to the future, and that the compiler's default limits hold them.

use std::future::ready;

use idem_runtime::{Error, idempotent, retryable};

use crate::harness::run;

const DEPTH: usize = 10;

/// A module whose `outermost` makes `DEPTH` nested calls, each under the given attributes.
macro_rules! chain {
    ($name:ident: $(#[$attribute:meta])*) => {
        mod $name {
            use super::*;

            chain!(@links [$(#[$attribute])*] outermost b c d e f g h i j innermost);
        }
    };
    (@links [$($attributes:tt)*] $caller:ident $callee:ident $($rest:ident)*) => {
        $($attributes)*
        pub async fn $caller(id: u64) -> Result<u64, Error> {
            Ok($callee(id).await? + 1)
        }

        chain!(@links [$($attributes)*] $callee $($rest)*);
    };
    (@links $attributes:tt $last:ident) => {};
}

/// Its future is large, so that a layer that held two copies would show.
async fn innermost(id: u64) -> Result<u64, Error> {
    let buffer = [id; 128];
    ready(()).await;
    Ok(buffer[0])
}

chain!(plain:);
chain!(retried: #[retryable]);
chain!(timed: #[retryable(timeout = 60)]);
chain!(keyed: #[idempotent(key = "{id}")]);
chain!(both: #[retryable] #[idempotent(key = "{id}")]);
chain!(all: #[retryable(timeout = 60)] #[idempotent(key = "{id}", on_interrupt = "rerun")]);

#[test]
fn ten_nested_calls_add_less_than_a_kibibyte_each() {
    let plain = size_of_val(&plain::outermost(0));
    for (stack, size) in [
        ("retryable", size_of_val(&retried::outermost(0))),
        ("retryable with timeout", size_of_val(&timed::outermost(0))),
        ("idempotent", size_of_val(&keyed::outermost(0))),
        ("retryable and idempotent", size_of_val(&both::outermost(0))),
        ("retryable with timeout, and idempotent", size_of_val(&all::outermost(0))),
    ] {
        let added = (size - plain) / DEPTH;
        println!("{stack}: {added} bytes for each call");
        assert!(added < 1024, "{stack} adds {added} bytes");
    }
}

#[test]
fn ten_nested_calls_run_on_an_ordinary_stack() {
    run(async { assert_eq!(all::outermost(5).await.unwrap(), 15) });
}
