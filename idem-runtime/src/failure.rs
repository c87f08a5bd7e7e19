//! The ways in which a call can fail, and the user's rules that tell them apart.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec::{self, CodecError};
use crate::error::Error;
use crate::protocol::Settlement;
use crate::record::State;

/// Why a call has no value.
#[derive(Clone, Debug)]
pub enum Failure<E> {
    /// The body returned an error, and may run again.
    Body(E),
    /// The body returned an error after which its effect may have happened. The call counts as interrupted.
    Unsure(E),
    /// The body returned a final error, now or in an earlier call.
    Final(E),
    /// idem refused the call.
    Refused(Error),
}

impl<E> Failure<E> {
    /// The error that an annotated function would return.
    #[inline]
    pub fn into_error(self) -> E
    where
        E: From<Error>,
    {
        self.into_body().unwrap_or_else(E::from)
    }

    /// The body's error, or else idem's.
    #[inline]
    pub(crate) fn into_body(self) -> Result<E, Error> {
        match self {
            Self::Body(error) | Self::Unsure(error) | Self::Final(error) => Ok(error),
            Self::Refused(refusal) => Err(refusal),
        }
    }
}

impl<E: fmt::Display> fmt::Display for Failure<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Body(error) | Self::Unsure(error) | Self::Final(error) => error.fmt(f),
            Self::Refused(refusal) => refusal.fmt(f),
        }
    }
}

impl<E: std::error::Error> std::error::Error for Failure<E> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Body(error) | Self::Unsure(error) | Self::Final(error) => error.source(),
            Self::Refused(refusal) => refusal.source(),
        }
    }
}

/// Stands for a rule that was not given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unset;

/// A function of an error, or [`Unset`].
pub trait Rule<E, R> {
    /// What the rule says of `error`, if there is a rule.
    fn apply(&self, error: &E) -> Option<R>;
}

impl<E, R> Rule<E, R> for Unset {
    #[inline]
    fn apply(&self, _: &E) -> Option<R> {
        None
    }
}

impl<E, R, F: Fn(&E) -> R> Rule<E, R> for F {
    #[inline]
    fn apply(&self, error: &E) -> Option<R> {
        Some(self(error))
    }
}

/// A `final_err` function, and the type `K` in which it has errors stored.
pub struct StoredAs<K, F>(pub(crate) F, pub(crate) PhantomData<fn() -> K>);

impl<K, F: Clone> Clone for StoredAs<K, F> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

/// [`StoredAs`] or [`Unset`].
pub trait FinalRule<E> {
    /// Whether any error can be final.
    const IS_SET: bool = true;

    /// The stored form of `error`, if it is final.
    fn encode(&self, error: &E, limit: usize) -> Option<Settlement>;

    /// The error that `bytes` stand for.
    fn decode(&self, bytes: &[u8]) -> Result<E, CodecError>;
}

impl<E> FinalRule<E> for Unset {
    const IS_SET: bool = false;

    #[inline]
    fn encode(&self, _: &E, _: usize) -> Option<Settlement> {
        None
    }

    fn decode(&self, _: &[u8]) -> Result<E, CodecError> {
        Err(CodecError::Rejected)
    }
}

impl<E: From<K>, K: Serialize + DeserializeOwned, F: Fn(&E) -> Option<K>> FinalRule<E> for StoredAs<K, F> {
    fn encode(&self, error: &E, limit: usize) -> Option<Settlement> {
        self.0(error).map(|stored| Settlement::or_blank(State::Failed, &stored, limit))
    }

    fn decode(&self, bytes: &[u8]) -> Result<E, CodecError> {
        codec::decode::<K>(bytes).map(E::from)
    }
}
