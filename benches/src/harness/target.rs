//! What a row's first figure should be, beside the best of some of the others.

use super::Figure;

pub struct Target {
    rivals: &'static [&'static str],
    bound: Bound,
}

enum Bound {
    TimesAsFast(f64),
    AtMost(f64),
}

impl Target {
    pub const HEADINGS: [&str; 4] = ["against", "ratio", "target", "met"];

    /// At least `times` as fast as the fastest of the figures named `rivals`.
    pub fn times_as_fast(times: f64, rivals: &'static [&'static str]) -> Self {
        Self { rivals, bound: Bound::TimesAsFast(times) }
    }

    /// At most `share` of the smallest of the figures named `rivals`.
    pub fn at_most(share: f64, rivals: &'static [&'static str]) -> Self {
        Self { rivals, bound: Bound::AtMost(share) }
    }

    /// The cells that go under [`Self::HEADINGS`].
    pub(super) fn judge(&self, figures: &[Figure]) -> [String; 4] {
        let named = |name| figures.iter().find(|figure| figure.name == name).expect("a rival has no figure");
        let rivals = self.rivals.iter().copied().map(named);
        let best = rivals.min_by(|a, b| a.value.total_cmp(&b.value)).expect("a target has no rival");
        let ours = figures[0].value;
        let (ratio, target, is_met) = match self.bound {
            Bound::TimesAsFast(times) => (best.value / ours, format!("≥ {times}x as fast"), ours * times <= best.value),
            Bound::AtMost(share) => (ours / best.value, format!("≤ {share}x"), ours <= share * best.value),
        };
        [best.name.clone(), format!("{ratio:.2}x"), target, if is_met { "yes" } else { "**no**" }.into()]
    }
}
