//! Which futures are `Send`.

use std::error::Error;
use std::rc::Rc;

use idem_runtime::{idempotent, retryable};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::yield_now;

use crate::harness::{Fault, flake, run, run_local};

type Boxed = Box<dyn Error + Send + Sync>;

#[test]
fn a_retried_value_need_not_be_send() {
    #[retryable(timeout = 60, recover = fallback)]
    async fn share(n: u8) -> Result<Rc<u8>, Fault> {
        flake().map(|()| Rc::new(n))
    }
    async fn fallback(error: Fault, _: u8) -> Result<Rc<u8>, Fault> {
        yield_now().await;
        Err(error)
    }
    run(async { assert_eq!(*share(7).await.unwrap(), 7) });
}

/// Such types have a lifetime, which the compiler forgets when it checks a future for `Send`.
#[test]
fn rules_over_boxed_and_static_errors_keep_the_future_send() {
    #[retryable(when = |e| e.source().is_none(), retry_after = |_| None, timeout = 60)]
    #[idempotent(key = "{id}", final_err = |e| Some(e.to_string()), unsure_err = |_| false, on_interrupt = "rerun")]
    async fn boxed(id: &str) -> Result<Vec<String>, Boxed> {
        Err(id.into())
    }
    #[idempotent(key = "{id}", final_err = |e| Some(e.to_string()), detach)]
    async fn detached(id: &str) -> Result<(), Boxed> {
        Err(id.into())
    }
    #[retryable(when = str::is_ascii)]
    #[idempotent(key = "{id}", unsure_err = str::is_empty, on_refusal = |_| Err("refused"))]
    async fn text(id: &str) -> Result<(), &'static str> {
        Err("no")
    }
    run(async {
        assert_eq!(boxed("a").await.unwrap_err().to_string(), "a");
        assert_eq!(detached("a").await.unwrap_err().to_string(), "a");
        assert_eq!(text("a").await, Err("no"));
    });
}

#[test]
fn what_is_held_across_an_await_must_be_send() {
    /// The inherent method wins where its bound holds.
    struct Probe<F>(F);
    impl<F: Send> Probe<F> {
        #[expect(clippy::unused_self)]
        fn is_send(&self) -> bool {
            true
        }
    }
    trait Otherwise {
        fn is_send(&self) -> bool {
            false
        }
    }
    impl<F> Otherwise for Probe<F> {}

    #[retryable]
    async fn retried<T: Default, E>() -> Result<T, E> {
        Ok(T::default())
    }
    #[idempotent(key = "once")]
    async fn keyed<T: Default + Serialize + DeserializeOwned, E: From<idem_runtime::Error>>() -> Result<T, E> {
        Ok(T::default())
    }
    assert!(Probe(retried::<Rc<u8>, Boxed>()).is_send());
    assert!(!Probe(retried::<u8, Box<dyn Error>>()).is_send());
    assert!(Probe(keyed::<u8, Boxed>()).is_send());
    assert!(!Probe(keyed::<Rc<u8>, Boxed>()).is_send());
    assert!(!Probe(keyed::<u8, Box<dyn Error>>()).is_send());
}

#[test]
fn nothing_has_to_be_send() {
    #[retryable]
    #[idempotent(key = "{id}")]
    async fn share(id: Rc<u8>) -> Result<Rc<u8>, Box<dyn Error>> {
        yield_now().await;
        Ok(id)
    }
    run_local(async { assert_eq!(*share(Rc::new(7)).await.unwrap(), 7) });
}
