//! Times idem beside its peers, and prints Markdown tables.
//!
//! | module | holds |
//! |---|---|
//! | [`groups`] | what is measured, and the targets |
//! | [`contenders`] | one operation, guarded by idem and by each peer |
//! | [`orders`] | that operation, and the check that it ran once |
//! | [`harness`] | rounds, tasks, medians and tables |

mod backend;
mod contenders;
mod groups;
mod harness;
mod orders;

// The tests' servers come in as files, because their package turns on features that must not be measured.
#[path = "../../tests/support"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support {
    pub mod certificates;
    pub mod cluster;
    pub mod database;
    pub mod process;
    pub mod redis;
    pub mod scratch;
}

use std::process::ExitCode;

use groups::Group;
use harness::Scale;
use support::{certificates, process, scratch};

fn main() -> ExitCode {
    let mut names: Vec<_> = std::env::args().skip(1).collect();
    let scale = if names.extract_if(.., |name| name == "--quick").count() > 0 { Scale::Quick } else { Scale::Full };
    if let Some(unknown) = names.iter().find(|name| !groups::ALL.iter().any(|group| group.answers_to(name))) {
        let known: Vec<_> = groups::ALL.iter().map(|group| group.name).collect();
        eprintln!("usage: benches/run [--quick] [group]...\ngroups: {}", known.join(" "));
        return if unknown == "--help" { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let is_chosen = |group: &&Group| names.is_empty() || names.iter().any(|name| group.answers_to(name));
    harness::run(groups::ALL.iter().filter(is_chosen).flat_map(|group| (group.tables)(scale)), scale);
    ExitCode::SUCCESS
}
