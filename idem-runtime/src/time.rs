//! Milliseconds, and the clock that counts them.

use std::ops::{Add, Div, Sub};
use std::time::{Duration, SystemTime};

use crate::error::Error;

/// A span of time, or a reading of a [`Clock`]. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Millis(pub u64);

impl Millis {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(u64::MAX);
    pub const DAY: Self = Self::secs(24 * 60 * 60);
    /// The longest duration that an option may name.
    pub const LONGEST: Self = Self(36_525 * Self::DAY.0);
    /// What "forever" means to a store: a thousand years.
    pub const FOREVER: Self = Self(10 * Self::LONGEST.0);

    pub const fn secs(seconds: u64) -> Self {
        Self(seconds * 1000)
    }

    /// Rounds down, so that a window does not end early.
    pub fn since_epoch(time: SystemTime) -> Self {
        let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self(elapsed.as_millis().try_into().unwrap_or(u64::MAX))
    }

    /// The nearest span that is neither zero nor over [`Self::LONGEST`].
    pub fn clamped(duration: Duration) -> Self {
        Self::from(duration).clamp(Self(1), Self::LONGEST)
    }

    /// The value of the option called `option`, which may be zero.
    #[inline]
    pub fn bounded(option: &str, duration: Duration) -> Result<Self, Error> {
        match Self::from(duration) {
            millis if millis <= Self::LONGEST => Ok(millis),
            _ if option == "ttl" => {
                Err(Error::config("`ttl` is over 100 years; shorten it, or keep the result forever"))
            }
            _ => Err(Error::config(format!("`{option}` is over 100 years; shorten it"))),
        }
    }

    /// The value of the option called `option`, which must not be zero.
    #[inline]
    pub fn positive(option: &str, duration: Duration) -> Result<Self, Error> {
        if duration.is_zero() {
            return Err(Error::config(format!("`{option}` is zero; make it longer")));
        }
        Self::bounded(option, duration)
    }
}

/// Rounds up, so that nothing is kept for less than was asked.
impl From<Duration> for Millis {
    #[inline]
    fn from(duration: Duration) -> Self {
        Self(duration.as_secs().saturating_mul(1000)) + Self(duration.subsec_nanos().div_ceil(1_000_000).into())
    }
}

impl From<Millis> for Duration {
    #[inline]
    fn from(millis: Millis) -> Self {
        Self::from_millis(millis.0)
    }
}

impl Add for Millis {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Millis {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Div<u64> for Millis {
    type Output = Self;

    #[inline]
    fn div(self, divisor: u64) -> Self {
        Self(self.0 / divisor)
    }
}

/// A monotonic clock of this process.
#[derive(Clone, Debug, Default)]
pub(crate) enum Clock {
    /// The system's coarse clock, which costs a fifth of the precise one.
    #[default]
    System,
    /// Tokio's clock, which tests can pause.
    #[cfg(feature = "testing")]
    Tokio(std::sync::Arc<TestTime>),
}

#[cfg(feature = "testing")]
#[derive(Debug)]
pub(crate) struct TestTime {
    pub start: tokio::time::Instant,
    pub calendar_at_start: parking_lot::Mutex<Millis>,
}

impl Clock {
    #[inline]
    pub fn now(&self) -> Millis {
        match self {
            Self::System => {
                let ticks = coarsetime::Instant::now_without_cache_update().as_ticks();
                Millis(coarsetime::Duration::from_ticks(ticks).as_millis())
            }
            #[cfg(feature = "testing")]
            Self::Tokio(time) => time.start.elapsed().into(),
        }
    }

    /// The time since the Unix epoch.
    pub fn calendar(&self) -> Millis {
        match self {
            Self::System => Millis::since_epoch(SystemTime::now()),
            #[cfg(feature = "testing")]
            Self::Tokio(time) => *time.calendar_at_start.lock() + self.now(),
        }
    }

    /// How far a reading can lag behind the true time.
    #[inline]
    pub fn lag(&self) -> Millis {
        match self {
            Self::System => Millis(16),
            #[cfg(feature = "testing")]
            Self::Tokio(_) => Millis::ZERO,
        }
    }
}
