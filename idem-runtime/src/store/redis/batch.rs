//! Many steps as few commands, and the replies back to the steps.
//!
//! A first claim is a native `SET NX GET`, which is faster than any script. All other steps on records share one
//! script call, and all steps on quotas another.

use std::time::Duration;

use once_cell::sync::Lazy;
use redis::{Cmd, Value};
use smallvec::SmallVec;

use crate::error::StoreError;
use crate::id::CallId;
use crate::store::lanes::{Done, Job};
use crate::store::step::LONGEST_DELAY;
use crate::store::tally::{GIVE_BACK_PATIENCE, PAGE_LEN};
use crate::store::{Answer, Expect, Step, Stored, Tally, Usage};
use crate::time::Millis;

struct Script {
    text: &'static str,
    hash: Lazy<redis::Script>,
}

macro_rules! script {
    ($file:literal) => {{
        const TEXT: &str = concat!(include_str!("prelude.lua"), include_str!($file));
        Script { text: TEXT, hash: Lazy::new(|| redis::Script::new(TEXT)) }
    }};
}

static RECORDS: Script = script!("records.lua");
static QUOTAS: Script = script!("quotas.lua");
static TOUCH: Script = script!("touch.lua");

/// Whether to send a script's hash, or its text because the server may not know it.
#[derive(Clone, Copy)]
pub(super) enum Scripts {
    ByHash,
    InFull,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Native,
    Records,
    Quotas,
}

impl Kind {
    fn of(job: &Job) -> Self {
        match job {
            Job::Write(write) if write.expect() == Expect::Nothing => Self::Native,
            Job::Write(_) | Job::Read(_) => Self::Records,
            Job::Tally(_) => Self::Quotas,
        }
    }
}

/// The jobs that one command carries, by their position in the batch.
pub(super) struct Group(SmallVec<[usize; 2]>);

/// Splits `jobs` into commands. Jobs share a script call only if `share` gives the same for both.
pub(super) fn groups<S: PartialEq>(jobs: &[Job], share: impl Fn(&Job) -> S) -> Vec<Group> {
    let (mut groups, mut open) = (Vec::<Group>::new(), Vec::<((Kind, S), usize)>::new());
    for (position, job) in jobs.iter().enumerate() {
        let class = (Kind::of(job), share(job));
        if let Some((_, group)) = open.iter().find(|(other, _)| *other == class) {
            groups[*group].0.push(position);
        } else {
            open.extend((class.0 != Kind::Native).then_some((class, groups.len())));
            groups.push(Group(smallvec::smallvec![position]));
        }
    }
    for (_, group) in open.into_iter().filter(|((kind, _), _)| *kind == Kind::Quotas) {
        groups[group].0.sort_by_key(|&position| page(&jobs[position]));
    }
    groups
}

/// The counter that a step on a quota is about, and the page of its ledger.
fn page(job: &Job) -> Option<(CallId, [u8; PAGE_LEN])> {
    let Job::Tally(tally) = job else { return None };
    Some((tally.counter(), *tally.ledger().as_bytes().first_chunk()?))
}

impl Script {
    fn call(&self, scripts: Scripts, command: &mut Cmd, keys: usize) {
        match scripts {
            Scripts::ByHash => command.arg("EVALSHA").arg(self.hash.get_hash()).arg(keys),
            Scripts::InFull => command.arg("EVAL").arg(self.text).arg(keys),
        };
    }
}

impl Group {
    fn jobs<'j>(&self, batch: &'j [Job]) -> impl ExactSizeIterator<Item = &'j Job> {
        self.0.iter().map(move |&position| &batch[position])
    }

    pub fn command(&self, batch: &[Job], scripts: Scripts) -> Cmd {
        let (first, jobs) = (&batch[self.0[0]], || self.jobs(batch));
        let mut command = Cmd::with_capacity(5 + 4 * self.0.len(), jobs().map(Job::size).sum());
        match (Kind::of(first), first) {
            (Kind::Native, Job::Write(write)) => {
                command.arg("SET").arg(&key(write.id())[..]).arg(write.record()).arg("NX").arg("GET");
                command.arg("PX").arg(write.keep_millis().0);
            }
            (Kind::Quotas, _) => self.on_quotas(batch, scripts, &mut command),
            _ => self.on_records(batch, scripts, &mut command),
        }
        command
    }

    fn on_records(&self, batch: &[Job], scripts: Scripts, command: &mut Cmd) {
        RECORDS.call(scripts, command, self.0.len());
        for job in self.jobs(batch) {
            command.arg(&key(job.id())[..]);
        }
        let mut modes = Vec::with_capacity(self.0.len());
        for job in self.jobs(batch) {
            if let Job::Write(write) = job {
                let (mode, prefix) = guard(write.expect());
                modes.push(mode);
                command.arg(prefix).arg(write.record()).arg(write.keep_millis().0);
            } else {
                modes.push(b'R');
                command.arg("").arg("").arg("");
            }
        }
        command.arg(modes);
    }

    fn on_quotas(&self, batch: &[Job], scripts: Scripts, command: &mut Cmd) {
        let runs = || self.0.chunk_by(|&a, &b| page(&batch[a]) == page(&batch[b]));
        QUOTAS.call(scripts, command, 2 * runs().count());
        for (counter, label) in runs().filter_map(|run| page(&batch[run[0]])) {
            // The counter's key is the page's hash tag, so that on a cluster both are in one slot.
            let counter = key(counter);
            command.arg(&counter[..]).arg([b"idem:", hex::encode(label).as_bytes(), b"{", &counter, b"}"].concat());
        }
        command.arg(LONGEST_DELAY.0).arg((GIVE_BACK_PATIENCE + LONGEST_DELAY).0);
        for run in runs() {
            let mut steps = Vec::with_capacity(64 * run.len());
            for &position in run {
                if let Job::Tally(tally) = &batch[position] {
                    pack(tally, &mut steps);
                }
            }
            command.arg(steps);
        }
    }

    /// Reads the reply to the group's command, and gives each answer to `deliver` with its job's position.
    pub fn read(&self, batch: &[Job], reply: Value, mut deliver: impl FnMut(usize, Result<Done, Value>)) {
        let kind = Kind::of(&batch[self.0[0]]);
        let mut answers = match reply {
            Value::Nil if kind == Kind::Native => {
                return deliver(self.0[0], Ok(Done::Record(Answer::Written { replaced: None })));
            }
            Value::BulkString(record) if kind == Kind::Native => {
                return deliver(self.0[0], Ok(Done::Record(Answer::Found(Some(Stored { record, remaining: None })))));
            }
            Value::Array(answers) => answers.into_iter(),
            failure => return self.0.iter().for_each(|&position| deliver(position, Err(failure.clone()))),
        };
        let now = (kind == Kind::Quotas).then(|| answers.next()).flatten();
        for &position in &self.0 {
            deliver(position, answers.next().ok_or(Value::Nil).and_then(|answer| script_answer(answer, now.as_ref())));
        }
    }
}

/// A write that leaves the record under `id` as it is.
pub(super) fn touch(id: CallId) -> Cmd {
    redis::cmd("EVAL").arg(TOUCH.text).arg(1).arg(&key(id)[..]).take()
}

/// `now` is the server's time, which comes with the answers on quotas.
fn script_answer(answer: Value, now: Option<&Value>) -> Result<Done, Value> {
    let answer = match (answer, now) {
        (Value::BulkString(entry), Some(&Value::Int(now))) => {
            return Usage::parse(&entry, Millis(now.unsigned_abs())).map(Done::Usage).map_err(|_| Value::Nil);
        }
        (Value::Int(left), None) => Answer::Written { replaced: Some(time_left(left)) },
        (Value::Nil | Value::Boolean(false), None) => Answer::Found(None),
        (Value::Array(pair), None) => match <[Value; 2]>::try_from(pair) {
            Ok([Value::BulkString(record), Value::Int(left)]) => {
                Answer::Found(Some(Stored { record, remaining: Some(time_left(left)) }))
            }
            _ => return Err(Value::Nil),
        },
        (other, _) => return Err(other),
    };
    Ok(Done::Record(answer))
}

/// The error for a reply that is no answer.
pub(super) fn failure(reply: Value) -> StoreError {
    match reply {
        Value::ServerError(error) => super::failure::failure(&error.into()),
        _ => StoreError::lasting("the record is corrupt, or a newer idem wrote it").after_unsure(),
    }
}

/// Reads `PTTL`, which is negative for a key that somebody has made persistent.
fn time_left(millis: i64) -> Duration {
    u64::try_from(millis).map_or(Millis::FOREVER, Millis).into()
}

const KEY_LEN: usize = 37;

pub(super) fn key(id: CallId) -> [u8; KEY_LEN] {
    let mut key = *b"idem:................................";
    hex::encode_to_slice(id.as_bytes(), &mut key[5..]).expect("32 digits fit");
    key
}

fn guard(expect: Expect<'_>) -> (u8, &[u8]) {
    match expect {
        Expect::Prefix(prefix) => (b'P', prefix),
        Expect::PrefixOrNothing(prefix) => (b'O', prefix),
        Expect::Nothing => unreachable!("it is sent as a native command"),
    }
}

fn pack(tally: &Tally, out: &mut Vec<u8>) {
    out.extend_from_slice(&tally.ledger().as_bytes()[PAGE_LEN..]);
    out.push(match tally.step() {
        Step::Take => b'T',
        Step::GiveBack => b'B',
        _ => b'C',
    });
    let numbers = [tally.limit, tally.cost, tally.window.length.0, tally.window.shift.0, tally.granted_until.0];
    out.extend_from_slice(numbers.map(u64::to_be_bytes).as_flattened());
}
