//! Collecting errors, and guessing what was meant.

use std::fmt::Display;

use quote::ToTokens;

/// All mistakes found so far, so that one build shows them all.
#[derive(Default)]
pub struct Errors(Option<syn::Error>);

impl Errors {
    pub fn add(&mut self, at: impl ToTokens, message: impl Display) {
        self.push(syn::Error::new_spanned(at, message));
    }

    pub fn push(&mut self, error: syn::Error) {
        match &mut self.0 {
            Some(errors) => errors.combine(error),
            none => *none = Some(error),
        }
    }

    /// The value of `result`, or else `None` and one more error.
    pub fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }

    /// Stops here if anything is wrong, because later checks would only echo it.
    pub fn check(&mut self) -> syn::Result<()> {
        self.0.take().map_or(Ok(()), Err)
    }
}

/// The candidate that `typed` is a slip for.
pub fn closest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let plain = |word: &str| word.to_lowercase().replace(['_', '-', ' '], "");
    let typed = plain(typed);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&typed, &plain(candidate.as_ref())), candidate))
        .filter(|(distance, _)| *distance <= typed.chars().count().max(3) / 3)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// As in "`a`, `b` or `c`".
pub fn one_of(words: impl IntoIterator<Item = impl Display>) -> String {
    let mut words: Vec<_> = words.into_iter().map(|word| format!("`{word}`")).collect();
    match words.pop() {
        Some(last) if !words.is_empty() => format!("{} or {last}", words.join(", ")),
        last => last.unwrap_or_default(),
    }
}
