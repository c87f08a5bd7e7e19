//! What all groups share.
//!
//! A [`Table`] has [`Row`]s, and a row has trials: futures that measure something and return named [`Figure`]s. The
//! trials of a row take turns for several rounds, and each name becomes a column of medians.
//!
//! Every run of a trial has a process to itself. So it starts with a clean heap and empty statics, and can install
//! idem as a service would. That process builds the same tables and polls one trial, so **a trial must do all its
//! work, set-up included, inside its future**.

mod figure;
mod latencies;
mod load;
mod markdown;
mod rounds;
mod table;
mod target;

pub use figure::{Figure, Unit, grouped, resident_bytes};
pub use latencies::Latencies;
pub use load::{Call, Load, on_tasks};
pub use rounds::{Scale, run, this_program};
pub use table::{Row, Table};
pub use target::Target;
