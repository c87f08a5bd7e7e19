//! Many steps as one pipeline, and its answers back to the steps.
//!
//! A first claim is a native `SET NX GET`, which is faster than any script. All other steps share one script call.

use once_cell::sync::Lazy;
use redis::{Cmd, Pipeline, Script, Value};

use crate::id::CallId;
use crate::store::{Expect, Write};

const RECORDS: &str = include_str!("records.lua");
static RECORDS_HASH: Lazy<Script> = Lazy::new(|| Script::new(RECORDS));

pub(super) enum Job {
    Write(Write),
    Read(CallId),
}

impl Job {
    /// About how many bytes it takes to send.
    pub fn size(&self) -> usize {
        128 + if let Self::Write(write) = self { write.record().len() } else { 0 }
    }

    fn id(&self) -> CallId {
        match self {
            Self::Write(write) => write.id(),
            Self::Read(id) => *id,
        }
    }

    /// The write, if it needs no script.
    fn native(&self) -> Option<&Write> {
        match self {
            Self::Write(write) if write.expect() == Expect::Nothing => Some(write),
            _ => None,
        }
    }
}

/// Whether to send a script's hash, or its text because the server may not know it.
#[derive(Clone, Copy)]
pub(super) enum Scripts {
    ByHash,
    InFull,
}

/// The script call, if any job needs it, and then the native commands in the order of their jobs.
pub(super) fn pipeline(jobs: &[Job], scripts: Scripts) -> Pipeline {
    let mut pipeline = Pipeline::with_capacity(jobs.len());
    let scripted = || jobs.iter().filter(|job| job.native().is_none());
    if let count @ 1.. = scripted().count() {
        let mut call = Cmd::with_capacity(3 + 4 * count, scripted().map(Job::size).sum());
        match scripts {
            Scripts::ByHash => call.arg("EVALSHA").arg(RECORDS_HASH.get_hash()),
            Scripts::InFull => call.arg("EVAL").arg(RECORDS),
        };
        call.arg(count);
        for job in scripted() {
            call.arg(&key(job.id())[..]);
        }
        for job in scripted() {
            match job {
                Job::Read(_) => call.arg("R").arg("").arg(""),
                Job::Write(write) => call.arg(&*guard(write.expect())).arg(write.record()).arg(write.keep_millis().0),
            };
        }
        pipeline.add_command(call);
    }
    for write in jobs.iter().filter_map(Job::native) {
        let mut set = Cmd::with_capacity(7, 64 + write.record().len());
        set.arg("SET").arg(&key(write.id())[..]).arg(write.record()).arg("NX").arg("GET");
        set.arg("PX").arg(write.keep_millis().0);
        pipeline.add_command(set);
    }
    pipeline
}

/// Puts the replies to [`pipeline`] in the order of the jobs.
pub(super) fn answers(jobs: &[Job], replies: Vec<Value>) -> Option<Vec<Value>> {
    let mut replies = replies.into_iter();
    let scripted = jobs.iter().filter(|job| job.native().is_none()).count();
    let mut from_script = match (scripted > 0).then(|| replies.next()).flatten() {
        Some(Value::Array(answers)) => answers,
        Some(failure) => vec![failure; scripted],
        None => Vec::new(),
    }
    .into_iter();
    jobs.iter().map(|job| if job.native().is_some() { replies.next() } else { from_script.next() }).collect()
}

fn key(id: CallId) -> [u8; 37] {
    let mut key = *b"idem:................................";
    hex::encode_to_slice(id.as_bytes(), &mut key[5..]).expect("32 digits fit");
    key
}

fn guard(expect: Expect<'_>) -> smallvec::SmallVec<[u8; 16]> {
    let (mode, prefix) = match expect {
        Expect::Prefix(prefix) => (b'P', prefix),
        Expect::PrefixOrNothing(prefix) => (b'O', prefix),
        Expect::Nothing => unreachable!("it is sent as a native command"),
    };
    [mode].iter().chain(prefix).copied().collect()
}
