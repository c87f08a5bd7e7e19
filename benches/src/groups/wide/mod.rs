//! idem alone, away from the common case, with the tail of each distribution.

pub mod calls;
pub mod crowds;
pub mod growth;
pub mod strategies;
