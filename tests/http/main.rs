//! The HTTP layer, over real sockets, judged by how often a handler runs.

#[macro_use]
mod rig;

mod bodies;
mod duplicates;
mod fingerprints;
mod keys;
mod outcomes;
mod services;
mod tokens;
