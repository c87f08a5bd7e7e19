//! Quotas: "two per user, ten a day", under any concurrency.

mod takes;

use std::fmt;
use std::time::Duration;

pub use takes::Quotas;
pub(crate) use takes::Takes;

use crate::error::{Error, ErrorKind};
use crate::id::{self, CallId};
use crate::key::Key;
use crate::runtime::Idem;
use crate::store::Tally;
use crate::store::tally::{MOST_UNITS, Window};
use crate::time::Millis;

/// An allowance, and what one call takes from it: what [`#[quota]`](macro@crate::quota) does, without the attribute.
/// Each method is the attribute's option of that name, and has its default.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), idem_runtime::Error> {
/// use std::time::Duration;
/// use idem_runtime::{Error, ErrorKind, Idem, key};
///
/// let (idem, user_id) = (Idem::memory(), 7);
/// let plays = idem.quota("game.plays", 2).key(key!("{user_id}")).per(Duration::from_hours(24 * 365));
///
/// plays.clone().cost(2).run(|| async { Ok::<_, Error>(()) }).await?;
/// assert_eq!(plays.left().await?.remaining, 0);
/// let refusal = plays.run(|| async { Ok::<_, Error>(()) }).await.unwrap_err();
/// assert_eq!(refusal.kind(), ErrorKind::QuotaExceeded);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "a quota does nothing until it is run or read"]
pub struct Quota {
    idem: Option<Idem>,
    name: &'static str,
    key: Option<Key>,
    limit: i128,
    cost: i128,
    per: Option<Duration>,
    utc_offset: i32,
}

/// The state of a quota's current window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Allowance {
    /// The units that are taken.
    pub used: u64,
    /// The units that are left.
    pub remaining: u64,
    /// The time until the next window, unless the quota never resets.
    pub resets_in: Option<Duration>,
}

/// Any integer. Only a `u128` can be too large, and then it stands for "more than any limit".
pub(crate) fn wide(number: impl TryInto<i128>) -> i128 {
    number.try_into().unwrap_or(i128::MAX)
}

impl Idem {
    /// The quota `name`, which grants `limit` units, to run a call under or to [read](Quota::left).
    ///
    /// A limit below zero counts as zero, and one above 2<sup>52</sup> as that.
    pub fn quota(&self, name: &'static str, limit: impl TryInto<i128>) -> Quota {
        Quota::new(Some(self.clone()), name, limit)
    }
}

impl Quota {
    pub(crate) fn new(idem: Option<Idem>, name: &'static str, limit: impl TryInto<i128>) -> Self {
        Self { idem, name, key: None, limit: wide(limit), cost: 1, per: None, utc_offset: 0 }
    }

    /// Gives each key an allowance of its own.
    pub fn key(self, key: Key) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Starts afresh in windows of this length, aligned to the calendar.
    pub fn per(self, window: Duration) -> Self {
        Self { per: Some(window), ..self }
    }

    /// Aligns the windows to the time zone that is this many seconds east of UTC.
    pub fn utc_offset(self, seconds: i32) -> Self {
        Self { utc_offset: seconds, ..self }
    }

    /// How many units a call takes. Zero is always granted, and less than zero is a [`Config`](ErrorKind::Config)
    /// error.
    pub fn cost(self, units: impl TryInto<i128>) -> Self {
        Self { cost: wide(units), ..self }
    }

    /// Takes from `other` too, all or nothing.
    pub fn and(self, other: Self) -> Quotas {
        Quotas::default().and(self).and(other)
    }

    /// Takes the units and runs `body`. They go back if it returns `Err`.
    pub async fn run<T, E: From<Error>, Fut>(self, body: impl FnOnce() -> Fut) -> Result<T, E>
    where
        Fut: Future<Output = Result<T, E>>,
    {
        Quotas::default().and(self).run(body).await
    }

    /// Reads what is left, in one round trip that changes nothing.
    pub async fn left(&self) -> Result<Allowance, Error> {
        let Charge { idem, tally, .. } = self.clone().cost(0).charge()?;
        let usage = idem.tally(self.name, &tally).await.map_err(|error| Error::from(error).of_quota(self.name))?;
        let resets_in = self.per.map(|_| (usage.ends - usage.now).into());
        Ok(Allowance { used: usage.used, remaining: tally.limit.saturating_sub(usage.used), resets_in })
    }

    fn charge(&self) -> Result<Charge, Error> {
        let (name, is_global, resets) = (self.name, self.key.is_none(), self.per.is_some());
        let idem = self.idem.as_ref().ok_or_else(|| Error::from(ErrorKind::NotInstalled));
        let charge =
            idem.and_then(|idem| Ok(Charge { tally: self.tally(idem)?, idem: idem.clone(), name, is_global, resets }));
        charge.map_err(|error| error.of_quota(name))
    }

    fn tally(&self, idem: &Idem) -> Result<Tally, Error> {
        if self.name.is_empty() {
            return Err(Error::config("its name is empty; give it one"));
        }
        if self.cost < 0 {
            return Err(Error::config("the call's `cost` is negative; reject such input before the call"));
        }
        let window = self.window()?;
        // Windows of another length are another allowance. Another offset is not, or moving it would grant afresh.
        let quota = id::digest(&[b"quota:", &window.length.0.to_le_bytes(), self.name.as_bytes()]);
        let counter = match &self.key {
            Some(key) => key.id(idem.namespace(), quota)?,
            None => CallId::from_bytes(id::digest(&[&id::join(idem.namespace(), quota)])),
        };
        let units = |number: i128, most: u64| u64::try_from(number.max(0)).map_or(most, |number| number.min(most));
        Ok(Tally::count(counter, units(self.limit, MOST_UNITS), units(self.cost, MOST_UNITS + 1), window))
    }

    fn window(&self) -> Result<Window, Error> {
        const DAY: i64 = Millis::DAY.0.cast_signed();
        let Some(per) = self.per else { return Ok(Window::ENDLESS) };
        let (length, offset) = (Millis::positive("per", per)?, i64::from(self.utc_offset) * 1000);
        if offset.abs() >= DAY {
            return Err(Error::config("`utc_offset` is a day or more; give the seconds east of UTC"));
        }
        // The epoch was a Thursday, three days after a week began.
        let to_monday = if length.0.cast_signed() % (7 * DAY) == 0 { 3 * DAY } else { 0 };
        Ok(Window { length, shift: Millis((offset + to_monday).rem_euclid(length.0.cast_signed()).cast_unsigned()) })
    }
}

/// A quota that has been checked and digested.
#[derive(Clone, Debug)]
struct Charge {
    idem: Idem,
    name: &'static str,
    tally: Tally,
    is_global: bool,
    resets: bool,
}

impl fmt::Debug for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Quota").field("name", &self.name).field("limit", &self.limit).finish_non_exhaustive()
    }
}
