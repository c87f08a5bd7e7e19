//! The business row that a call locks, and what it demands of it.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use sqlx::error::BoxDynError;
use sqlx::{Arguments, Encode, Type, TypeInfo};

use super::claim::Stop;
use crate::error::{Error, ErrorKind};
use crate::store::sql::dialect::Problem;
use crate::store::sql::driver::Database;
use crate::store::sql::table::Failed;
use crate::time::Millis;

/// A value that sqlx can bind on `DB`.
#[diagnostic::on_unimplemented(message = "sqlx cannot bind `{Self}` on `{DB}`")]
pub trait Bind<DB: Database>: Sync {
    #[doc(hidden)]
    fn bind(&self, arguments: &mut DB::Arguments) -> Result<(), BoxDynError>;

    #[doc(hidden)]
    fn sql_type(&self) -> DB::TypeInfo;
}

#[diagnostic::do_not_recommend]
impl<DB: Database, T: for<'q> Encode<'q, DB> + Type<DB> + Sync> Bind<DB> for T {
    fn bind(&self, arguments: &mut DB::Arguments) -> Result<(), BoxDynError> {
        arguments.add(self)
    }

    fn sql_type(&self) -> DB::TypeInfo {
        self.produces().unwrap_or_else(T::type_info)
    }
}

/// One row of a table: `row = users(id = user_id)`.
///
/// Names are quoted, so they count as they are spelled. They are made of letters, digits, `_` and `$`, and a table's
/// may have a schema in front.
///
/// ```
/// # #[cfg(feature = "sqlite")] {
/// use idem_runtime::sql::{Guard, Row};
///
/// let guard: Guard<sqlx::Sqlite> = Row::of("orders").matching("id", &7).moving("status", &[&1, &2], &5);
/// # }
/// ```
#[must_use]
pub struct Row<'a, DB: Database> {
    table: &'a str,
    columns: Vec<(&'a str, &'a dyn Bind<DB>)>,
}

/// A [`Row`], and what must hold of it before the body runs. A name or a value that cannot be used makes the call a
/// [`Config`](ErrorKind::Config) error.
#[must_use]
pub struct Guard<DB: Database>(pub(super) Result<Box<Statements<DB>>, Error>);

/// A guard whose names and values can be used.
pub(super) struct Statements<DB: Database> {
    table: String,
    /// Locks the row, and gives `go`, `done` or `stop`. Where there is no `change` it may give a column's name.
    probe: Statement<DB>,
    change: Option<Change>,
    /// The update from its `WHERE` on, with the arguments of all of it.
    update: Statement<DB>,
}

struct Statement<DB: Database> {
    sql: String,
    arguments: DB::Arguments,
}

/// What becomes of a row that passes, and of a call whose row does not.
struct Change {
    assignment: String,
    refusal: ErrorKind,
}

/// What a guard asks of its row.
struct Demand<'a, DB> {
    /// The probe's expression, and its values.
    verdict: String,
    compared: Vec<&'a dyn Bind<DB>>,
    change: Option<Change>,
    assigned: Option<&'a dyn Bind<DB>>,
}

impl<'a, DB: Database> Row<'a, DB> {
    /// A row of `table`, which [`matching`](Self::matching) picks.
    pub fn of(table: &'a str) -> Self {
        Self { table, columns: Vec::new() }
    }

    /// Narrows it to where `column` equals `value`.
    pub fn matching(mut self, column: &'a str, value: &'a dyn Bind<DB>) -> Self {
        self.columns.push((column, value));
        self
    }

    /// The row is locked until the transaction ends: `strategy = "pessimistic"`.
    pub fn locked(self) -> Guard<DB> {
        self.guard(|table| {
            let verdict =
                DB::DIALECT.settable_column.map_or_else(|| "'go'".into(), |sql| sql.replace("{table}", table));
            Ok(Demand { verdict, compared: Vec::new(), change: None, assigned: None })
        })
    }

    /// `column` must equal `version`, and is raised by one: `strategy = "optimistic"`.
    pub fn at_version(self, column: &str, version: &'a dyn Bind<DB>) -> Guard<DB> {
        self.guard(|_| {
            let column = quoted::<DB>(column)?;
            Ok(Demand {
                verdict: format!("CASE WHEN {column} = ? THEN 'go' ELSE 'stop' END"),
                compared: vec![version],
                change: Some(Change {
                    assignment: format!("{column} = {column} + 1"),
                    refusal: ErrorKind::StaleVersion,
                }),
                assigned: None,
            })
        })
    }

    /// `column` must be one of `from`, and becomes `to`: `strategy = "state"`.
    pub fn moving(self, column: &str, from: &[&'a dyn Bind<DB>], to: &'a dyn Bind<DB>) -> Guard<DB> {
        self.guard(|_| {
            if from.is_empty() {
                return Err(Error::config("the guard has no state to move from; name one"));
            }
            let column = quoted::<DB>(column)?;
            let arms = format!("WHEN {column} = ? THEN 'go' ").repeat(from.len());
            Ok(Demand {
                verdict: format!("CASE {arms}WHEN {column} = ? THEN 'done' ELSE 'stop' END"),
                compared: [from, &[to]].concat(),
                change: Some(Change { assignment: format!("{column} = ?"), refusal: ErrorKind::WrongState }),
                assigned: Some(to),
            })
        })
    }

    fn guard(&self, demand: impl FnOnce(&str) -> Result<Demand<'a, DB>, Error>) -> Guard<DB> {
        Guard(self.statements(demand).map(Box::new))
    }

    fn statements(&self, demand: impl FnOnce(&str) -> Result<Demand<'a, DB>, Error>) -> Result<Statements<DB>, Error> {
        if self.columns.is_empty() {
            return Err(Error::config("the guard's row has no column to match; name one"));
        }
        let table = self.table.splitn(2, '.').map(quoted::<DB>).collect::<Result<Vec<_>, _>>()?.join(".");
        let equalities = self.columns.iter().map(|(column, _)| Ok(quoted::<DB>(column)? + " = ?"));
        let condition = equalities.collect::<Result<Vec<_>, Error>>()?.join(" AND ");
        let Demand { verdict, compared, change, assigned } = demand(&table)?;
        let probe =
            format!("SELECT {verdict} FROM {table} WHERE {condition} AND {{limit_wait}} LIMIT 2 {{for_update}}");
        let probe = self.statement(&probe, compared)?;
        let update = self.statement(&format!("WHERE {condition} {{restore_wait}}"), assigned)?;
        Ok(Statements { table, probe, change, update })
    }

    /// Binds `first`, and then the values that pick the row.
    fn statement(&self, sql: &str, first: impl IntoIterator<Item = &'a dyn Bind<DB>>) -> Result<Statement<DB>, Error> {
        let (mut arguments, mut types) = (DB::Arguments::default(), DefaultHasher::new());
        for value in first.into_iter().chain(self.columns.iter().map(|(_, value)| *value)) {
            value.sql_type().name().hash(&mut types);
            value
                .bind(&mut arguments)
                .map_err(|flaw| Error::config(format!("a guard's value cannot be bound: {flaw}")))?;
        }
        // sqlx finds a prepared statement by its text alone, and would send an `i32` to one made for an `i64`.
        Ok(Statement { sql: format!("{sql} /* {:x} */", types.finish()), arguments })
    }
}

fn quoted<DB: Database>(name: &str) -> Result<String, Error> {
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '$') {
        return Err(Error::config(format!(
            "{name:?} is not a table's or a column's name; use letters, digits and `_`"
        )));
    }
    Ok(format!("{0}{name}{0}", DB::DIALECT.quote))
}

impl<DB: Database> Statements<DB> {
    /// Locks the row, waiting for at most `wait`, checks it and changes it.
    pub async fn apply(&self, connection: &mut DB::Connection, wait: Millis) -> Result<(), Stop> {
        let Self { table, probe, update, .. } = self;
        let verdicts = DB::texts(connection, DB::DIALECT.render(&probe.sql, wait), probe.arguments.clone()).await;
        let Some(assignment) = self.assignment(&verdicts.map_err(|cause| self.failure(cause))?)? else { return Ok(()) };
        let sql = DB::DIALECT.render(&format!("UPDATE {table} SET {assignment} {}", update.sql), wait);
        match DB::execute(connection, sql, update.arguments.clone()).await.map_err(|cause| self.failure(cause))? {
            1 => Ok(()),
            0 => Err(self.misfit("a trigger or a policy skipped its update").into()),
            _ => Err(self.ambiguity().into()),
        }
    }

    /// What to set, if anything, given the probe's answer for each row that it found.
    fn assignment(&self, verdicts: &[String]) -> Result<Option<String>, Error> {
        let verdict = match verdicts {
            [] => return Err(ErrorKind::RowNotFound.into()),
            [verdict] => verdict.as_str(),
            _ => return Err(self.ambiguity()),
        };
        match (&self.change, verdict) {
            (None, _) if DB::DIALECT.settable_column.is_none() => Ok(None),
            (None, "") => Err(self.misfit("locking a row takes an update, and no column can be updated")),
            (None, column) => Ok(Some(format!("{0} = {0}", quoted::<DB>(column)?))),
            (Some(change), "go") => Ok(Some(change.assignment.clone())),
            (Some(_), "done") => {
                Err(Error::new(ErrorKind::AlreadyDone, "the row is in the target state already; do not repeat this"))
            }
            (Some(change), _) => Err(change.refusal.into()),
        }
    }

    fn failure(&self, cause: sqlx::Error) -> Stop {
        match Failed::of::<DB>(cause) {
            Failed { problem: Problem::NoTable | Problem::Mismatch, cause } => self.misfit(cause).into(),
            failed => failed.into(),
        }
    }

    fn misfit(&self, flaw: impl fmt::Display) -> Error {
        Error::config(format!("the guard does not fit the table {}: {flaw}; check its names and values", self.table))
    }

    fn ambiguity(&self) -> Error {
        Error::config(format!("`row` matches several rows of {}; name a unique key", self.table))
    }
}

impl<DB: Database> fmt::Debug for Row<'_, DB> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row").field("table", &self.table).finish_non_exhaustive()
    }
}

impl<DB: Database> fmt::Debug for Guard<DB> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").finish_non_exhaustive()
    }
}
