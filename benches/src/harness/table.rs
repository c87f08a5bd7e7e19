//! What a group asks to have measured.

use std::pin::Pin;

use tokio::runtime::Builder;

use super::{Figure, Target};

pub struct Table {
    pub(super) title: String,
    pub(super) rows: Vec<Row>,
}

impl Table {
    pub fn new(title: impl Into<String>, rows: impl IntoIterator<Item = Row>) -> Self {
        Self { title: title.into(), rows: rows.into_iter().collect() }
    }
}

pub struct Row {
    pub(super) label: String,
    pub(super) trials: Vec<Trial>,
    pub(super) targets: Vec<Target>,
    threads: usize,
}

impl Row {
    /// A row whose trials run on one thread.
    pub fn new(label: impl Into<String>) -> Self {
        Self::on_threads(1, label)
    }

    pub fn on_threads(threads: usize, label: impl Into<String>) -> Self {
        Self { label: label.into(), trials: Vec::new(), targets: Vec::new(), threads }
    }

    pub fn trial(mut self, trial: impl Future<Output = Vec<Figure>> + 'static) -> Self {
        self.trials.push(Trial { future: Box::pin(trial), threads: self.threads });
        self
    }

    /// Adds targets for the row's first figure.
    pub fn targets(mut self, targets: impl IntoIterator<Item = Target>) -> Self {
        self.targets.extend(targets);
        self
    }
}

pub(super) struct Trial {
    future: Pin<Box<dyn Future<Output = Vec<Figure>>>>,
    threads: usize,
}

impl Trial {
    pub fn run(self) -> Vec<Figure> {
        let runtime = match self.threads {
            1 => Builder::new_current_thread().enable_all().build(),
            threads => Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
        };
        runtime.unwrap().block_on(self.future)
    }
}
