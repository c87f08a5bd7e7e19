//! What is measured. A group is a file with a function `tables`, and a line in [`ALL`].

mod duplicate;
mod footprint;
mod http;
mod memory;
mod postgres;
mod quota;
mod redis;
mod retry;
mod wide;

use crate::harness::{Scale, Table};

pub const ALL: &[Group] = &[
    Group { name: "memory", tables: memory::tables },
    Group { name: "footprint", tables: footprint::tables },
    Group { name: "redis", tables: redis::tables },
    Group { name: "quota", tables: quota::tables },
    Group { name: "postgres", tables: postgres::tables },
    Group { name: "http", tables: http::tables },
    Group { name: "retry", tables: retry::tables },
    Group { name: "duplicate", tables: duplicate::tables },
    Group { name: "wide/calls", tables: wide::calls::tables },
    Group { name: "wide/strategies", tables: wide::strategies::tables },
    Group { name: "wide/crowds", tables: wide::crowds::tables },
    Group { name: "wide/growth", tables: wide::growth::tables },
];

pub struct Group {
    pub name: &'static str,
    pub tables: fn(Scale) -> Vec<Table>,
}

impl Group {
    /// Both `wide` and `wide/calls` select `wide/calls`.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.name.split_once('/').is_some_and(|(family, _)| family == name)
    }
}
