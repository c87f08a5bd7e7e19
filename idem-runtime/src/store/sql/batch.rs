//! Steps as statements.
//!
//! A lone step usually takes one statement. Many steps share one transaction, and so one write to disk: it locks
//! their rows, decides each step here, and writes back what changed.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::Connection;

use super::driver::Driver;
use super::table::{Failed, Table, Value};
use crate::error::StoreError;
use crate::id::CallId;
use crate::store::lanes::{Answers, Done, Job};
use crate::store::{Answer, Applied, Expect, Step, Stored};
use crate::time::Millis;

pub(super) async fn apply<DB: Driver>(connection: &mut DB::Connection, jobs: &[Job]) -> Result<Answers, Failed> {
    if let [job] = jobs
        && let Some(answer) = shortcut(&mut Table::<DB>(connection), job).await?
    {
        return Ok(vec![Ok(Done::Record(answer))]);
    }
    let locked: BTreeSet<_> = jobs.iter().filter(|job| may_write(job)).map(Job::id).collect();
    if locked.is_empty() {
        return Ok(Rows::fetch(&mut Table::<DB>(connection), jobs).await?.decide(jobs));
    }
    let mut transaction = connection.begin_with(DB::DIALECT.begin_batch).await.map_err(Failed::of::<DB>)?;
    let table = &mut Table::<DB>(&mut transaction);
    // An expired row stands in for one that is missing. All batches lock in the order of ids, so none deadlock.
    let lock = format!("INSERT INTO idem_records VALUES {} {}", list("(?, '', 0)", locked.len()), DB::DIALECT.or_lock);
    table.execute(&lock, Millis::ZERO, locked.iter().map(|id| Value::Bytes(id.as_bytes())).collect()).await?;
    let mut rows = Rows::fetch(table, jobs).await?;
    let answers = rows.decide(jobs);
    rows.store(table).await?;
    transaction.commit().await.map_err(Failed::of::<DB>)?;
    Ok(answers)
}

/// Answers `job` in the common cases, without a transaction.
async fn shortcut<DB: Driver>(table: &mut Table<'_, DB>, job: &Job) -> Result<Option<Answer>, Failed> {
    const WRITTEN: Answer = Answer::Written { replaced: None };
    Ok(match job {
        Job::Read(id) => Some(Answer::Found(table.read(*id, "").await?)),
        Job::Write(write) => match write.expect() {
            Expect::Nothing if table.insert(DB::DIALECT.insert_new, write, Millis::ZERO).await? => Some(WRITTEN),
            Expect::Nothing => table.read(write.id(), "").await?.map(|live| Answer::Found(Some(live))),
            Expect::PrefixOrNothing(prefix) => table.replace(write, prefix).await?.then_some(WRITTEN),
            expect @ Expect::Prefix(prefix) => match table.read(write.id(), "").await? {
                Some(live) if expect.is_met_by(Some(&live.record)) => {
                    table.replace_live(write, prefix).await?.then_some(Answer::Written { replaced: live.remaining })
                }
                other => Some(Answer::Found(other)),
            },
        },
        Job::Tally(_) => None,
    })
}

fn may_write(job: &Job) -> bool {
    match job {
        Job::Write(_) => true,
        Job::Read(_) => false,
        Job::Tally(tally) => tally.step() != Step::Count,
    }
}

fn list(item: &str, count: usize) -> String {
    vec![item; count].join(", ")
}

/// The rows of one batch.
#[derive(Default)]
struct Rows {
    now: Millis,
    /// Each record, and when it expires.
    records: BTreeMap<CallId, (Vec<u8>, Millis)>,
    changed: BTreeSet<CallId>,
}

impl Rows {
    async fn fetch<DB: Driver>(table: &mut Table<'_, DB>, jobs: &[Job]) -> Result<Self, Failed> {
        let ledgers =
            jobs.iter().filter_map(|job| if let Job::Tally(tally) = job { Some(tally.ledger()) } else { None });
        let ids: Vec<_> = jobs.iter().map(Job::id).chain(ledgers).collect();
        // Repeating ids up to a power of two keeps the prepared statements few.
        let count = ids.len().next_power_of_two();
        let sql = format!(
            "SELECT id, record, expires_at FROM idem_records WHERE id IN ({}) UNION ALL SELECT ?, ?, {{now}}",
            list("?", count)
        );
        let mut values: Vec<_> = ids.iter().cycle().take(count).map(|id| Value::Bytes(id.as_bytes())).collect();
        values.extend([Value::Bytes(b"clock"), Value::Bytes(b"clock")]);
        let mut rows = Self::default();
        for (id, record, time) in table.rows(&sql, values).await? {
            let time = Millis(time.try_into().unwrap_or(0));
            match id.try_into() {
                Ok(id) => drop(rows.records.insert(CallId::from_bytes(id), (record, time))),
                Err(_) => rows.now = time,
            }
        }
        Ok(rows)
    }

    fn live(&self, id: CallId) -> Option<(&[u8], Millis)> {
        self.records
            .get(&id)
            .filter(|(_, expires)| *expires > self.now)
            .map(|(record, expires)| (&**record, *expires - self.now))
    }

    fn put(&mut self, id: CallId, record: Vec<u8>, keep: Millis) {
        self.records.insert(id, (record, self.now + keep));
        self.changed.insert(id);
    }

    fn decide(&mut self, jobs: &[Job]) -> Answers {
        jobs.iter().map(|job| self.decide_one(job)).collect()
    }

    fn decide_one(&mut self, job: &Job) -> Result<Done, StoreError> {
        let live = self.live(job.id());
        Ok(match job {
            Job::Write(write) if write.expect().is_met_by(live.map(|(record, _)| record)) => {
                let replaced = live.map(|(_, left)| left.into());
                self.put(write.id(), write.record().into(), write.keep_millis());
                Done::Record(Answer::Written { replaced })
            }
            Job::Write(_) | Job::Read(_) => Done::Record(Answer::Found(
                live.map(|(record, left)| Stored { record: record.into(), remaining: Some(left.into()) }),
            )),
            Job::Tally(tally) => {
                let [counter, ledger] = [live, self.live(tally.ledger())].map(|it| it.map(|(record, _)| record));
                let Applied { usage, records } = tally.apply_at(self.now, counter, ledger)?;
                for (id, record, keep) in records {
                    self.put(id, record, keep.into());
                }
                Done::Usage(usage)
            }
        })
    }

    async fn store<DB: Driver>(&self, table: &mut Table<'_, DB>) -> Result<(), Failed> {
        if self.changed.is_empty() {
            return Ok(());
        }
        let rows = list("(?, ?, ?)", self.changed.len());
        let values = self.changed.iter().flat_map(|id| {
            let (record, expires) = &self.records[id];
            [Value::Bytes(id.as_bytes()), Value::Bytes(record), Value::Time(*expires)]
        });
        let (sql, values) =
            (format!("INSERT INTO idem_records VALUES {rows} {}", DB::DIALECT.or_replace), values.collect());
        table.execute(&sql, Millis::ZERO, values).await.map(drop)
    }
}
