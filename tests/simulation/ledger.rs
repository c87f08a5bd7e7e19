//! What really happened, kept outside idem, and the invariants that it must meet.

use std::fmt;
use std::time::Duration;

use idem_runtime::{Decision, ErrorKind, Outcome};
use tokio::time::Instant;

use crate::operations::Fail;
use crate::process::LONGEST_FREEZE;
use crate::world::{STORE_TIMEOUT, Settings, WINDOW};

/// The result that operators give, which is the number of no run.
pub const RESOLVED: usize = usize::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    /// A final error: it had no effect, and is replayed.
    Declined,
    Failed,
    /// It is still running, was dropped, or returned an unsure error.
    Unknown,
}

/// One line of a seed's history.
#[derive(Clone, Debug)]
#[expect(dead_code, reason = "the fields are there to be printed")]
pub enum Note {
    /// By the process with this number.
    Decided(usize, Decision),
    Start {
        run: usize,
        key: Option<usize>,
        cost: u64,
        is_rerun: bool,
    },
    End {
        run: usize,
        ending: Ending,
    },
    Answer {
        key: usize,
        answer: Result<Outcome<usize>, Fail>,
    },
    Forget {
        key: usize,
    },
    Cut,
    Crash,
    Violation(String),
}

impl Note {
    /// The name of its variant, or of its decision.
    pub fn topic(&self) -> String {
        let mut text =
            if let Self::Decided(_, decision) = self { format!("{decision:?}") } else { format!("{self:?}") };
        text.truncate(text.find(' ').unwrap_or(text.len()));
        text
    }
}

#[derive(Clone)]
struct Run {
    key: Option<usize>,
    cost: u64,
    start: Duration,
    /// The start again, until it ends.
    end: Duration,
    ending: Ending,
    /// Proves that its result reached the store.
    was_replayed: bool,
}

impl Run {
    fn holds_units(&self) -> bool {
        matches!(self.ending, Ending::Succeeded | Ending::Unknown)
    }

    /// The window that its units came from, unless its takes, or a freeze after them, may reach into the last one.
    fn window(&self) -> Option<u64> {
        let window = |time: Duration| time.as_secs() / WINDOW.as_secs();
        Some(window(self.start))
            .filter(|&it| it == window(self.start.saturating_sub(2 * STORE_TIMEOUT + LONGEST_FREEZE)))
    }
}

/// A `forget`, which excuses the runs of its key that started before it read the record.
#[derive(Clone)]
struct Pardon {
    key: usize,
    until: Option<Duration>,
}

#[derive(Clone)]
pub struct Ledger {
    settings: Settings,
    epoch: Instant,
    history: Vec<(Duration, Note)>,
    processes: usize,
    runs: Vec<Run>,
    pardons: Vec<Pardon>,
    resolved: Vec<usize>,
}

impl Ledger {
    pub fn new(settings: Settings) -> Self {
        let (history, runs, pardons, resolved) = Default::default();
        Self { settings, epoch: Instant::now(), history, processes: 0, runs, pardons, resolved }
    }

    pub fn new_process(&mut self) -> usize {
        self.processes += 1;
        self.processes
    }

    pub fn note(&mut self, note: Note) {
        self.history.push((self.epoch.elapsed(), note));
    }

    pub fn violate(&mut self, complaint: String) {
        self.note(Note::Violation(complaint));
    }

    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        self.history.iter().map(|(_, note)| note)
    }

    pub fn violations(&self) -> Vec<&Note> {
        self.notes().filter(|note| matches!(note, Note::Violation(_))).collect()
    }

    /// A body starts. Returns the number of its run.
    pub fn started(&mut self, key: Option<usize>, cost: u64, is_rerun: bool) -> usize {
        let (run, now) = (self.runs.len(), self.epoch.elapsed());
        self.note(Note::Start { run, key, cost, is_rerun });
        if let Some(earlier) = key.and_then(|key| self.run_that_forbids(key, is_rerun)) {
            self.violate(format!("run {run} repeats run {earlier}"));
        }
        self.runs.push(Run { key, cost, start: now, end: now, ending: Ending::Unknown, was_replayed: false });

        let window = self.runs[run].window();
        let held = [self.units(|_| true), self.units(|run| window.is_some() && run.window() == window)];
        if held.iter().zip(self.settings.limits).any(|(&held, limit)| held > limit) {
            self.violate(format!("with run {run}, {held:?} units are granted"));
        }
        run
    }

    /// The promise: a body starts again within `ttl`, or on one token at all, only if the run before it returned
    /// `Err`, an operator freed the key, or the function opted in and knows that this is a rerun.
    fn run_that_forbids(&self, key: usize, is_rerun: bool) -> Option<usize> {
        let number = self.runs.iter().rposition(|run| run.key == Some(key) && run.ending != Ending::Failed)?;
        let (run, settings) = (&self.runs[number], self.settings);
        let expired = !settings.by_token && self.epoch.elapsed() >= run.end + settings.ttl;
        let pardoned = self.pardons.iter().any(|pardon| pardon.key == key && pardon.until >= Some(run.start));
        let taken_over = settings.rerun && is_rerun && !run.was_replayed;
        (!expired && !pardoned && !taken_over).then_some(number)
    }

    fn units(&self, counts: impl Fn(&Run) -> bool) -> u64 {
        self.runs.iter().filter(|run| run.holds_units() && counts(run)).map(|run| run.cost).sum()
    }

    pub fn ended(&mut self, run: usize, ending: Ending) {
        self.note(Note::End { run, ending });
        (self.runs[run].ending, self.runs[run].end) = (ending, self.epoch.elapsed());
    }

    /// A result must be one that a run of this key returned, or that an operator gave.
    pub fn answered(&mut self, key: usize, answer: Result<Outcome<usize>, Fail>) {
        self.note(Note::Answer { key, answer });
        let is_true = match answer {
            Ok(Outcome { value: RESOLVED, .. }) => self.resolved.contains(&key),
            Ok(Outcome { value, replayed }) => {
                self.runs[value].was_replayed |= replayed;
                self.ran(value, key, Ending::Succeeded)
            }
            Err(Fail::Declined(run)) => self.ran(run, key, Ending::Declined),
            Err(Fail::Refused(kind)) => {
                !matches!(kind, ErrorKind::AlreadyDone | ErrorKind::PayloadMismatch | ErrorKind::Config)
            }
            Err(Fail::Busy | Fail::Unsure) => true,
        };
        if !is_true {
            self.violate(format!("key {key} was answered with {answer:?}"));
        }
    }

    fn ran(&self, run: usize, key: usize, ending: Ending) -> bool {
        (self.runs[run].key, self.runs[run].ending) == (Some(key), ending)
    }

    pub fn resolving(&mut self, key: usize) {
        self.resolved.push(key);
    }

    /// An operator starts to free `key`, and reads its record before long.
    pub fn forgetting(&mut self, key: usize) -> usize {
        self.note(Note::Forget { key });
        self.pardons.push(Pardon { key, until: Some(self.epoch.elapsed() + STORE_TIMEOUT + LONGEST_FREEZE) });
        self.pardons.len() - 1
    }

    /// By now it has read the record, and if it was refused for good, it has freed nothing.
    pub fn forgot(&mut self, pardon: usize, answer: Result<(), ErrorKind>) {
        self.pardons[pardon].until = matches!(answer, Ok(()) | Err(ErrorKind::Store)).then(|| self.epoch.elapsed());
    }

    /// A key stays blocked only if a body may have had its effect there, or a process died.
    pub fn blocked(&mut self, key: usize) {
        let was_cut_short = self.runs.iter().any(|run| run.key == Some(key) && run.ending == Ending::Unknown);
        // A takeover cannot tell a holder that is only cut off, so what it leaves behind says "interrupted".
        if !was_cut_short && !self.had_a_crash() && !self.settings.rerun {
            self.violate(format!("key {key} is blocked, though no body stopped midway and no process died"));
        }
    }

    /// In the end the store has counted the units that runs hold, and more only if a process died with some.
    pub fn counted(&mut self, used: u64) {
        let held = self.units(|_| true);
        if used < held || (used > held && !self.had_a_crash()) {
            self.violate(format!("the store counts {used} units, and the runs hold {held}"));
        }
    }

    fn had_a_crash(&self) -> bool {
        self.notes().any(|note| matches!(note, Note::Crash))
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.settings)?;
        self.history.iter().try_for_each(|(time, note)| writeln!(f, "{:8.3} {note:?}", time.as_secs_f64()))
    }
}
