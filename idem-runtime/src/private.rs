//! What the macros expand to. Nothing here is public API.
//!
//! Each bound that a user's code can fail is a trait of this module, so that the compiler's message is idem's own.
//! Three habits keep that to one message, which points nowhere but at the user's code:
//!
//! - The expansion calls the trait's own method. A function with the trait as a bound would be quoted in a note.
//! - Where later code has the same bounds, the method returns an associated type. If the trait does not hold that type
//!   is unknown, and the compiler says nothing more about the code that uses it.
//! - The compiler takes a lone blanket impl's associated type without looking at its bounds, so such an impl has a
//!   [`Decoy`] beside it.

use std::borrow::Borrow;
use std::marker::PhantomData;
use std::time::Duration;

pub use idem_macros::key;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use tokio::time::timeout;

use crate::call::{Plan, Prepared};
use crate::context::Outcome;
use crate::error::Error;
pub use crate::failure::Failure;
use crate::failure::{FinalRule, Rule};
use crate::key::Operation;
pub use crate::key::{Key, Site};
use crate::quota::Quota;
pub use crate::quota::Quotas;
pub use crate::retry::{Retry, RetryBudget, in_time};
pub use crate::runtime::Idem;
#[cfg(feature = "sql")]
pub use crate::sql::private::{Binds, Connected, Entry, Open, Transacted};
pub use crate::subject::Keyless;
pub use crate::{__repeat as repeat, __with_sql as with_sql};

/// Nothing implements this.
pub trait Never {}

/// Marks an impl that never applies. It is there to make the compiler choose between two.
pub struct Decoy;

#[inline]
pub fn plan(idem: Option<Idem>, operation: Operation, key: Key) -> Plan {
    Plan::new(idem.or_else(Idem::find), operation, key)
}

#[inline]
pub fn quota(idem: Option<Idem>, name: &'static str, limit: i128) -> Quota {
    Quota::new(idem.or_else(Idem::find), name, limit)
}

/// Passes on code that needs a database, or says that there is none.
#[doc(hidden)]
#[macro_export]
#[cfg(feature = "sql")]
macro_rules! __with_sql {
    ($($code:tt)*) => { $($code)* };
}

#[doc(hidden)]
#[macro_export]
#[cfg(not(feature = "sql"))]
macro_rules! __with_sql {
    ($($code:tt)*) => {
        ::core::compile_error!("this strategy needs the `postgres`, `mysql` or `sqlite` feature of idem-runtime")
    };
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number of units",
    label = "expected an integer",
    note = "quotas count whole units; count money in cents, for instance"
)]
pub trait Units {
    fn units(self) -> i128;
}

#[diagnostic::do_not_recommend]
impl<T: TryInto<i128>> Units for T {
    #[inline]
    fn units(self) -> i128 {
        crate::quota::wide(self)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a duration",
    label = "expected a `std::time::Duration`",
    note = "only a literal counts as seconds; wrap anything else, as in `Duration::from_secs(..)`"
)]
pub trait Time {
    fn duration(self) -> Duration;
}

#[diagnostic::do_not_recommend]
impl Time for Duration {
    #[inline]
    fn duration(self) -> Self {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a part of a key, because it does not implement `Serialize`",
    label = "in this key",
    note = "derive `serde::Serialize` for it, or name one of its fields or methods, as in `{{req.id}}`"
)]
pub trait KeyPart {
    fn add(key: Key, part: &Self) -> Key;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + ?Sized> KeyPart for T {
    #[inline]
    fn add(key: Key, part: &Self) -> Key {
        key.part(part)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be compared between duplicates, because it does not implement `Serialize`",
    label = "idem compares this, to catch a key that is reused for another request",
    note = "if it is not a part of the request, add it to `skip(..)`; otherwise derive `serde::Serialize` for it"
)]
pub trait Comparable {
    fn add(plan: Plan, value: &Self) -> Plan;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + ?Sized> Comparable for T {
    #[inline]
    fn add(plan: Plan, value: &Self) -> Plan {
        plan.compare(value)
    }
}

/// An argument on its way into an attempt. It is never `Copy`, so a closure that takes from it captures it by value.
pub struct Moved<T>(pub T);

impl<T> Moved<T> {
    #[inline]
    pub fn take(self) -> T {
        self.0
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to more than one attempt, because it does not implement `Clone`",
    label = "each attempt gets a clone of this",
    note = "add it to `lend(..)` so that each attempt borrows it, or take it by reference"
)]
pub trait Repeatable: Sized {
    fn repeat(&self) -> Moved<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Repeatable for T {
    #[inline]
    fn repeat(&self) -> Moved<Self> {
        Moved(self.clone())
    }
}

/// A copy of a borrowed argument, for a detached call to borrow from.
pub struct Kept<T: ToOwned + ?Sized>(T::Owned);

impl<T: ToOwned + ?Sized> Kept<T> {
    #[inline]
    pub fn get(&self) -> &T {
        self.0.borrow()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be taken along by a detached call, because it does not implement `Clone`",
    label = "the call can outlive this borrow",
    note = "implement `Clone` for it, or pass it in an `Arc`; a method can take `self: Arc<Self>`"
)]
pub trait Detachable<Impl> {
    type Kept;

    fn keep(&self) -> Self::Kept;
}

#[diagnostic::do_not_recommend]
impl<T: ToOwned + ?Sized> Detachable<()> for T {
    type Kept = Kept<T>;

    #[inline]
    fn keep(&self) -> Kept<T> {
        Kept(self.to_owned())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Never + ?Sized> Detachable<Decoy> for T {
    type Kept = ();

    fn keep(&self) {}
}

#[diagnostic::on_unimplemented(
    message = "idem's attributes need a function that returns a `Result`, not `{Self}`",
    label = "idem tells success from failure by this",
    note = "return `Result<{Self}, E>`"
)]
pub trait ReturnType {
    type Returns;

    fn returns(_: PhantomData<Self>) -> Self::Returns;
}

#[diagnostic::do_not_recommend]
impl<T, E> ReturnType for Result<T, E> {
    type Returns = Returns<T, E>;

    #[inline]
    fn returns(_: PhantomData<Self>) -> Returns<T, E> {
        Returns(PhantomData)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored and replayed",
    label = "idem stores this for duplicates",
    note = "it must own its data, and derive `serde::Serialize` and `serde::Deserialize`"
)]
pub trait Storable<E, Impl>: Sized {
    type Checked;

    fn check(returns: Returns<Self, E>) -> Self::Checked;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned, E> Storable<E, ()> for T {
    type Checked = Returns<T, E>;

    #[inline]
    fn check(returns: Returns<T, E>) -> Returns<T, E> {
        returns
    }
}

#[diagnostic::do_not_recommend]
impl<T: Never, E> Storable<E, Decoy> for T {
    type Checked = ();

    fn check(_: Returns<T, E>) {}
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold idem's errors, because it does not implement `From<idem_runtime::Error>`",
    label = "idem returns its refusals as this function's error",
    note = "if it is yours, implement that; with thiserror: `#[error(transparent)] Idem(#[from] idem_runtime::Error)`",
    note = "otherwise say what to return instead: `on_refusal = |refusal| Err(..)`"
)]
pub trait Refusable: Sized {
    fn finish<T>(result: Result<T, Failure<Self>>) -> Result<T, Self>;
}

#[diagnostic::do_not_recommend]
impl<E: From<Error>> Refusable for E {
    #[inline]
    fn finish<T>(result: Result<T, Failure<E>>) -> Result<T, E> {
        result.map_err(Failure::into_error)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored and replayed as a `{E}`",
    label = "idem stores what this returns",
    note = "derive `serde::Serialize` and `serde::Deserialize` for `{Self}`, and implement `From<{Self}>` for `{E}`"
)]
pub trait FinalError<E, Impl>: Sized {
    type Checked<F>;

    fn check<F>(rule: Classifier<F, E, Self>) -> Self::Checked<F>;
}

#[diagnostic::do_not_recommend]
impl<K: Serialize + DeserializeOwned, E: From<K>> FinalError<E, ()> for K {
    type Checked<F> = F;

    #[inline]
    fn check<F>(rule: Classifier<F, E, K>) -> F {
        rule.0
    }
}

#[diagnostic::do_not_recommend]
impl<K: Never, E> FinalError<E, Decoy> for K {
    type Checked<F> = ();

    fn check<F>(_: Classifier<F, E, K>) {}
}

/// A `final_err` function from `&E` to `Option<K>`.
pub struct Classifier<F, E, K>(F, PhantomData<fn(E, K)>);

/// Says that the function returns `Result<T, E>`. All that depends on those types goes through here.
pub struct Returns<T, E>(PhantomData<fn(T, E)>);

impl<T, E> Clone for Returns<T, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, E> Copy for Returns<T, E> {}

impl<T, E> Returns<T, E> {
    #[inline]
    pub fn test<F: Fn(&E) -> bool>(self, rule: F) -> F {
        rule
    }

    #[inline]
    pub fn hint<F: Fn(&E) -> Option<Duration>>(self, rule: F) -> F {
        rule
    }

    #[inline]
    pub fn classifier<K, F: Fn(&E) -> Option<K>>(self, rule: F) -> Classifier<F, E, K> {
        Classifier(rule, PhantomData)
    }

    #[inline]
    pub fn attempt<Fut: Future<Output = Result<T, E>>>(
        self,
        call: &mut Prepared<impl FinalRule<E>, impl Rule<E, bool>>,
        body: impl FnOnce() -> Fut,
    ) -> impl Future<Output = Result<Outcome<T>, Failure<E>>>
    where
        T: Serialize + DeserializeOwned,
    {
        call.attempt(body)
    }

    #[inline]
    pub fn detached<Fut: Future<Output = Result<T, E>> + Send, F, U>(
        self,
        call: &mut Prepared<F, U>,
        body: impl FnOnce() -> Fut + Send + 'static,
    ) -> impl Future<Output = Result<Outcome<T>, Failure<E>>>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        E: Send + 'static,
        F: FinalRule<E> + Clone + Send + Sync + 'static,
        U: Rule<E, bool> + Clone + Send + Sync + 'static,
    {
        call.detached(body)
    }

    #[cfg(feature = "sql")]
    #[inline]
    pub fn begin<'a, C: crate::sql::Connection, F: FinalRule<E>>(
        self,
        call: &'a mut Transacted<F, C::Database>,
        db: &'a mut C,
        timeout: Duration,
    ) -> impl Future<Output = Entry<Box<Open<'a, F, C>>, T, E>>
    where
        T: DeserializeOwned,
    {
        call.begin(db, timeout)
    }

    #[inline]
    pub fn under<Fut: Future<Output = Result<T, E>>>(
        self,
        quotas: &Quotas,
        body: impl FnOnce() -> Fut,
    ) -> impl Future<Output = Result<T, Failure<E>>> {
        quotas.try_run(body)
    }

    /// The result of a body under quotas.
    #[inline]
    pub fn metered(self, result: Result<T, Failure<E>>) -> Result<T, Failure<E>> {
        result
    }

    /// An idempotent attempt's result, as the layers round it see it.
    #[inline]
    pub fn value(self, result: Result<Outcome<T>, Failure<E>>) -> Result<T, Failure<E>> {
        result.map(|outcome| outcome.value)
    }

    /// The body's result, where idem too can fail the call.
    #[inline]
    pub fn sorted(self, result: Result<T, E>) -> Result<T, Failure<E>> {
        result.map_err(Failure::Body)
    }

    /// A result of the function's own type.
    #[inline]
    pub fn plain(self, result: Result<T, E>) -> Result<T, E> {
        result
    }

    #[inline]
    pub fn answer(self, result: Result<T, Failure<E>>, on_refusal: impl FnOnce(Error) -> Result<T, E>) -> Result<T, E> {
        result.or_else(|failure| failure.into_body().map_or_else(on_refusal, Err))
    }
}
