//! Makes a service's operations safe to repeat.
//!
//! A double click, a timed-out call that is retried, a message delivered twice:
//! [`#[idempotent]`](macro@idempotent) runs an async function once for each key and replays its result, and
//! [`#[retryable]`](macro@retryable) retries it safely.
//!
//! ```
//! use idem_runtime::{Call, Idem, idempotent, retryable};
//!
//! #[derive(Debug, thiserror::Error)]
//! enum PayError {
//!     #[error(transparent)]
//!     Idem(#[from] idem_runtime::Error),
//!     #[error("the gateway is unavailable")]
//!     Unavailable,
//! }
//!
//! #[retryable(attempts = 5, when = |e| matches!(e, PayError::Unavailable))]
//! #[idempotent(name = "payments.charge", key = "{user_id}:{order_no}", ttl = "24h")]
//! async fn charge(user_id: u64, order_no: &str, cents: u64) -> Result<String, PayError> {
//!     Ok(format!("receipt {}", Call::current().unwrap().id()))
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), PayError> {
//! Idem::memory().install()?; // or Idem::connect("redis://127.0.0.1").await?.install()?
//! assert_eq!(charge(1, "A-7", 1999).await?, charge(1, "A-7", 1999).await?);
//! # Ok(()) }
//! ```
//!
//! **While the store keeps its data, a key's body starts a second time within `ttl` only if the first run returned
//! `Err`, or the function opted in.** Whenever idem cannot be sure, it refuses with an [`Error`].
//!
//! | to | see |
//! |---|---|
//! | choose a store and settings | [`Idem`], [`Builder`] |
//! | do without attributes | [`Idem::call`], [`Retry`] |
//! | send a key downstream | [`Call`] |
//! | watch what idem decides | [`Observer`], [`observed`] |
//! | hold "two per user, ten a day" | [`#[quota]`](macro@quota), [`Quota`] |
//! | poll a call, or settle an interrupted one | [`RecordHandle`] |
//! | commit the record with your own writes | the `sql` module, under `postgres`, `mysql` or `sqlite` |
//! | take `Idempotency-Key` headers | the `http` module, under `http` or `axum` |
//! | test with faults and paused time | the `testing` module, under `testing` |
//! | bring a store of your own | [`Store`] |

mod background;
mod call;
mod codec;
mod context;
mod error;
mod event;
mod failure;
#[cfg(feature = "http")]
pub mod http;
mod id;
mod key;
#[cfg(feature = "metrics")]
mod metrics;
mod protocol;
mod quota;
mod record;
mod records;
mod retry;
mod runtime;
mod shards;
mod stages;
pub mod store;
mod subject;
#[cfg(feature = "testing")]
pub mod testing;
mod time;
mod token;

#[cfg(feature = "sql")]
#[path = "transaction/mod.rs"]
pub mod sql;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use call::{Plan, RetriedPlan};
pub use context::{Call, Outcome, observed};
pub use error::{Error, ErrorKind, StoreError};
pub use event::{Decision, Event, Observer};
pub use failure::Failure;
pub use id::{CallId, ParseCallIdError};
pub use idem_macros::{idempotent, quota, retryable};
pub use key::Key;
pub use quota::{Allowance, Quota, Quotas};
pub use records::{RecordHandle, Status, Value};
pub use retry::{Retry, RetryBudget};
pub use runtime::{Builder, Idem};
#[doc(inline)]
pub use store::Store;
pub use token::Token;
