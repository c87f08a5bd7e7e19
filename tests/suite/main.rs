//! idem's behaviour, through its public API, judged by counting real effects.

#[macro_use]
mod rig;

mod bad_input;
mod checking;
mod collections;
mod context;
mod endings;
mod events;
mod findings;
mod golden;
mod identity;
mod memory;
mod metrics;
mod options;
mod ownership;
mod payload;
mod plain;
mod polling;
mod processes;
mod properties;
mod protocol;
mod quota;
mod redis;
mod retry;
mod runtime;
mod scenarios;
mod settling;
mod stacked;
mod stalls;
mod tokens;
