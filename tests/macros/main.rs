//! The attributes as a user meets them: on every form of function, and with every mistake.

mod arguments;
mod detach;
mod diagnostics;
mod forms;
mod harness;
mod keys;
mod nesting;
mod options;
mod quota;
mod send;
mod stacking;
