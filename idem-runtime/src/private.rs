//! What the macros expand to. Nothing here is public API.
//!
//! Each bound that a user's code can fail is a trait of this module, so that the compiler's message is idem's own.

use std::borrow::Borrow;
use std::marker::PhantomData;
use std::time::Duration;

pub use idem_macros::key;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use tokio::time::timeout;

pub use crate::__repeat as repeat;
use crate::call::{Plan, Prepared};
use crate::context::Outcome;
use crate::error::Error;
pub use crate::failure::Failure;
use crate::failure::{Fallible, FinalRule, Rule};
use crate::key::Operation;
pub use crate::key::{Key, Site};
pub use crate::retry::{Retry, in_time};
use crate::runtime::Idem;
pub use crate::subject::Keyless;

/// Defines a trait that holds for all types that meet its bounds, and that explains itself where one does not.
macro_rules! requirement {
    ($name:ident: [$($bound:tt)*], $($diagnostic:tt)*) => {
        #[diagnostic::on_unimplemented($($diagnostic)*)]
        pub trait $name: $($bound)* {}

        #[diagnostic::do_not_recommend]
        impl<T: ?Sized + $($bound)*> $name for T {}
    };
}

requirement! {
    KeyPart: [Serialize],
    message = "`{Self}` cannot be a part of a key, because it does not implement `Serialize`",
    label = "in this key",
    note = "derive `serde::Serialize` for it, or name one of its fields or methods, as in `{{req.id}}`",
}

requirement! {
    Comparable: [Serialize],
    message = "`{Self}` cannot be compared between duplicates, because it does not implement `Serialize`",
    label = "idem compares this, to catch a key that is reused for another request",
    note = "if it is not a part of the request, add it to `skip(..)`; otherwise derive `serde::Serialize` for it",
}

requirement! {
    Storable: [Serialize + DeserializeOwned],
    message = "`{Self}` cannot be stored and replayed",
    label = "idem stores this for duplicates",
    note = "it must own its data, and derive `serde::Serialize` and `serde::Deserialize`",
}

requirement! {
    Refusable: [From<Error>],
    message = "`{Self}` cannot hold idem's errors, because it does not implement `From<idem_runtime::Error>`",
    label = "idem returns its refusals as this function's error",
    note = "if the type is yours, implement it; with thiserror: `#[error(transparent)] Idem(#[from] idem_runtime::Error)`",
    note = "otherwise say what to return instead: `on_refusal = |refusal| Err(..)`",
}

requirement! {
    Repeatable: [Clone],
    message = "`{Self}` cannot be given to more than one attempt, because it does not implement `Clone`",
    label = "each attempt gets a clone of this",
    note = "add it to `lend(..)` so that each attempt borrows it, or take it by reference",
}

requirement! {
    Detachable: [ToOwned],
    message = "`{Self}` cannot be taken along by a detached call, because it does not implement `Clone`",
    label = "the call can outlive this borrow",
    note = "implement `Clone` for it, or pass it in an `Arc`; a method can take `self: Arc<Self>`",
}

impl Key {
    #[doc(hidden)]
    #[inline]
    pub fn __part<T: KeyPart + ?Sized>(self, value: &T) -> Self {
        self.part(value)
    }
}

impl Plan {
    #[doc(hidden)]
    #[inline]
    pub fn __compare<T: Comparable + ?Sized>(self, value: &T) -> Self {
        self.compare(value)
    }
}

#[inline]
pub fn plan(idem: Option<Idem>, operation: Operation, key: Key) -> Plan {
    Plan::new(idem.or_else(Idem::find), operation, key)
}

#[inline]
pub fn runtime(idem: &Idem) -> Option<Idem> {
    Some(idem.clone())
}

/// An argument on its way into an attempt. It is never `Copy`, so a closure that takes from it captures it by value.
pub struct Moved<T>(pub T);

impl<T> Moved<T> {
    #[inline]
    pub fn take(self) -> T {
        self.0
    }
}

#[inline]
pub fn cloned<T: Repeatable>(argument: &T) -> Moved<T> {
    Moved(argument.clone())
}

/// A copy of a borrowed argument, for a detached call to borrow from.
pub struct Kept<T: ToOwned + ?Sized>(T::Owned);

#[inline]
pub fn kept<T: Detachable + ?Sized>(argument: &T) -> Kept<T> {
    Kept(argument.to_owned())
}

impl<T: ToOwned + ?Sized> Kept<T> {
    #[inline]
    pub fn get(&self) -> &T {
        self.0.borrow()
    }
}

/// The function's return type `R`, which is `Result<T, E>`. All that depends on those types goes through here.
pub struct Returns<R, T, E>(PhantomData<fn(R, T, E)>);

#[inline]
pub fn returns<R: Fallible<Value = T, Error = E>, T, E>() -> Returns<R, T, E> {
    Returns(PhantomData)
}

impl<R, T, E> Clone for Returns<R, T, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, T, E> Copy for Returns<R, T, E> {}

impl<R: Fallible<Value = T, Error = E>, T, E> Returns<R, T, E> {
    #[inline]
    pub fn test<F: Fn(&E) -> bool>(self, rule: F) -> F {
        rule
    }

    #[inline]
    pub fn hint<F: Fn(&E) -> Option<Duration>>(self, rule: F) -> F {
        rule
    }

    #[inline]
    pub fn final_rule<K, F: Fn(&E) -> Option<K>>(self, rule: F) -> F {
        rule
    }

    #[inline]
    pub fn attempt<Fut: Future<Output = R>>(
        self,
        call: &mut Prepared<impl FinalRule<E>, impl Rule<E, bool>>,
        body: impl FnOnce() -> Fut,
    ) -> impl Future<Output = Result<Outcome<T>, Failure<E>>>
    where
        T: Storable,
    {
        call.attempt(body)
    }

    #[inline]
    pub fn detached<Fut: Future<Output = R> + Send, F, U>(
        self,
        call: &mut Prepared<F, U>,
        body: impl FnOnce() -> Fut + Send + 'static,
    ) -> impl Future<Output = Result<Outcome<T>, Failure<E>>>
    where
        T: Storable + Send + 'static,
        E: Send + 'static,
        F: FinalRule<E> + Clone + Send + Sync + 'static,
        U: Rule<E, bool> + Clone + Send + Sync + 'static,
    {
        call.detached(body)
    }

    #[inline]
    pub fn value(self, result: Result<Outcome<T>, Failure<E>>) -> Result<T, Failure<E>> {
        result.map(|outcome| outcome.value)
    }

    #[inline]
    pub fn open(self, output: R) -> Result<T, E> {
        output.into_result()
    }

    #[inline]
    pub fn sorted(self, output: R) -> Result<T, Failure<E>> {
        output.into_result().map_err(Failure::Body)
    }

    #[inline]
    pub fn close(self, result: Result<T, E>) -> R {
        R::from_result(result)
    }

    #[inline]
    pub fn finish(self, result: Result<T, Failure<E>>) -> R
    where
        E: Refusable,
    {
        R::from_result(result.map_err(Failure::into_error))
    }

    #[inline]
    pub fn answer(self, result: Result<T, Failure<E>>, on_refusal: impl FnOnce(Error) -> R) -> R {
        match result.map_err(Failure::into_body) {
            Ok(value) => R::from_result(Ok(value)),
            Err(Ok(error)) => R::from_result(Err(error)),
            Err(Err(refusal)) => on_refusal(refusal),
        }
    }
}
