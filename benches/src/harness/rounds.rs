//! Runs the trials in turn, each in a child process, and takes medians.

use std::env;
use std::process::{Command, Stdio};

use super::{Figure, Row, Table, markdown};

/// Tells a child process which trial is its own, counting through all the tables.
const TRIAL: &str = "IDEM_BENCH_TRIAL";
/// Five, unless the variable `ROUNDS` says otherwise.
fn rounds() -> usize {
    std::env::var("ROUNDS").map_or(5, |rounds| rounds.parse().expect("ROUNDS is a number"))
}

#[derive(Clone, Copy)]
pub enum Scale {
    Full,
    /// One round of a hundredth of the work, to see that everything runs.
    Quick,
}

impl Scale {
    /// What to use in place of a full run's `count`.
    pub fn of(self, count: usize) -> usize {
        match self {
            Self::Full => count,
            Self::Quick => count.div_ceil(100),
        }
    }
}

/// Measures and prints `tables`; or, in a child process, runs one of their trials.
pub fn run(tables: impl Iterator<Item = Table>, scale: Scale) {
    if let Ok(number) = env::var(TRIAL) {
        let mut trials = tables.flat_map(|table| table.rows).flat_map(|row| row.trials);
        let figures = trials.nth(number.parse().unwrap()).unwrap().run();
        return rmp_serde::encode::write(&mut std::io::stdout(), &figures).unwrap();
    }
    match scale {
        Scale::Full => println!("Medians of {} interleaved rounds.", rounds()),
        Scale::Quick => println!("A smoke run: these figures mean little."),
    }
    let mut numbers = 0..;
    for table in tables {
        let measure = |row: &Row| {
            let trials: Vec<_> = numbers.by_ref().take(row.trials.len()).collect();
            interleave(&trials, scale.of(rounds())).unwrap_or_else(|| panic!("failed: {}: {}", table.title, row.label))
        };
        let figures: Vec<_> = table.rows.iter().map(measure).collect();
        println!("\n{}", markdown::render(&table, &figures));
    }
}

/// This program with its arguments. Started from inside a trial, it runs that same trial.
pub fn this_program() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(env::args_os().skip(1)).stdout(Stdio::piped()).stderr(Stdio::inherit());
    command
}

/// The median of each figure of `trials`, unless one of them fails. Each round starts with another trial.
fn interleave(trials: &[usize], rounds: usize) -> Option<Vec<Figure>> {
    let mut runs = vec![Vec::new(); trials.len()];
    for round in 0..rounds {
        for turn in (0..trials.len()).cycle().skip(round).take(trials.len()) {
            runs[turn].push(run_in_child(trials[turn])?);
        }
    }
    Some(runs.iter().flat_map(|runs| medians(runs)).collect())
}

fn run_in_child(trial: usize) -> Option<Vec<Figure>> {
    let output = this_program().env(TRIAL, trial.to_string()).output().unwrap();
    output.status.success().then(|| rmp_serde::from_slice(&output.stdout).expect("a trial must not print to stdout"))
}

fn medians(runs: &[Vec<Figure>]) -> impl Iterator<Item = Figure> {
    (0..runs[0].len()).map(|column| {
        let mut figures: Vec<_> = runs.iter().map(|run| &run[column]).collect();
        figures.sort_by(|a, b| a.value.total_cmp(&b.value));
        figures[figures.len() / 2].clone()
    })
}
