//! The SQL strategies and the SQL stores on each database, through the public API, judged by counting real rows.

#[macro_use]
mod rig;

mod bad_input;
mod endings;
mod forms;
mod guards;
mod nested;
mod processes;
mod protocol;
mod quotas;
mod records;
mod retry;
mod scenarios;
mod schema;
mod store;
mod waits;
