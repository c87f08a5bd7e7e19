//! The business row that a call locks, and what it demands of it.

use std::fmt;

use sqlx::error::BoxDynError;
use sqlx::{Arguments, Encode, Type};

use super::claim::Stop;
use crate::error::{Error, ErrorKind};
use crate::store::sql::dialect::Problem;
use crate::store::sql::driver::Database;
use crate::store::sql::table::Failed;
use crate::time::Millis;

/// A value that sqlx can bind on `DB`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be compared with a column, because sqlx cannot bind it on `{DB}`",
    note = "convert it to the column's type, or derive `sqlx::Type` for it"
)]
pub trait Bind<DB: Database>: Sync {
    #[doc(hidden)]
    fn bind(&self, arguments: &mut DB::Arguments) -> Result<(), BoxDynError>;
}

#[diagnostic::do_not_recommend]
impl<DB: Database, T: for<'q> Encode<'q, DB> + Type<DB> + Sync> Bind<DB> for T {
    fn bind(&self, arguments: &mut DB::Arguments) -> Result<(), BoxDynError> {
        arguments.add(self)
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
pub struct Guard<DB: Database>(Result<Box<Statements<DB>>, Error>);

struct Statements<DB: Database> {
    table: String,
    /// Locks the row, and gives `go`, `done` or `stop`, or else a column that can be set to itself.
    probe: (String, DB::Arguments),
    /// What to set, if that does not depend on the probe.
    assignment: Option<String>,
    /// The condition, and the arguments of the whole update.
    update: (String, DB::Arguments),
    on_stop: ErrorKind,
}

/// What a guard asks: an SQL expression and an assignment, each with its values.
struct Demand<'a, DB> {
    verdict: (String, Vec<&'a dyn Bind<DB>>),
    assignment: Option<(String, Option<&'a dyn Bind<DB>>)>,
    on_stop: ErrorKind,
}

impl<'a, DB: Database> Row<'a, DB> {
    /// A row of `table`, which [`matching`](Self::matching) picks.
    pub fn of(table: &'a str) -> Self {
        Self { table, columns: Vec::new() }
    }

    /// Narrows it to where `column` equals `value`.
    pub fn matching(mut self, column: &'a str, value: &'a impl Bind<DB>) -> Self {
        self.columns.push((column, value));
        self
    }

    /// The row is locked until the transaction ends: `strategy = "pessimistic"`.
    pub fn locked(self) -> Guard<DB> {
        self.guard(|table| {
            let verdict =
                DB::DIALECT.settable_column.map_or_else(|| "'go'".into(), |sql| sql.replace("{table}", table));
            Ok(Demand { verdict: (verdict, Vec::new()), assignment: None, on_stop: ErrorKind::Config })
        })
    }

    /// `column` must equal `version`, and is raised by one: `strategy = "optimistic"`.
    pub fn at_version(self, column: &str, version: &'a impl Bind<DB>) -> Guard<DB> {
        self.guard(|_| {
            let column = quoted::<DB>(column)?;
            Ok(Demand {
                verdict: (format!("CASE WHEN {column} = ? THEN 'go' ELSE 'stop' END"), vec![version]),
                assignment: Some((format!("{column} = {column} + 1"), None)),
                on_stop: ErrorKind::StaleVersion,
            })
        })
    }

    /// `column` must be one of `from`, and becomes `to`: `strategy = "state"`.
    pub fn moving<V: Bind<DB>>(self, column: &str, from: &[&'a V], to: &'a V) -> Guard<DB> {
        self.guard(|_| {
            let column = quoted::<DB>(column)?;
            let arms = format!("WHEN {column} = ? THEN 'go' ").repeat(from.len());
            let values = from.iter().chain([&to]).map(|value| *value as &dyn Bind<DB>).collect();
            Ok(Demand {
                verdict: (format!("CASE {arms}WHEN {column} = ? THEN 'done' ELSE 'stop' END"), values),
                assignment: Some((format!("{column} = ?"), Some(to))),
                on_stop: ErrorKind::WrongState,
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
        let Demand { verdict: (verdict, compared), assignment, on_stop } = demand(&table)?;
        let (assignment, assigned) = assignment.unzip();
        let probe =
            format!("SELECT {verdict} FROM {table} WHERE {condition} AND {{limit_wait}} LIMIT 2 {{for_update}}");
        let (probe, update) = ((probe, self.arguments(compared)?), (condition, self.arguments(assigned.flatten())?));
        Ok(Statements { table, probe, assignment, update, on_stop })
    }

    /// `first`, and then the values that pick the row.
    fn arguments(&self, first: impl IntoIterator<Item = &'a dyn Bind<DB>>) -> Result<DB::Arguments, Error> {
        let mut arguments = DB::Arguments::default();
        for value in first.into_iter().chain(self.columns.iter().map(|(_, value)| *value)) {
            value
                .bind(&mut arguments)
                .map_err(|flaw| Error::config(format!("a guard's value cannot be bound: {flaw}")))?;
        }
        Ok(arguments)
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

impl<DB: Database> Guard<DB> {
    /// Locks the row, waiting for at most `wait`, checks it and changes it.
    pub(super) async fn apply(&self, connection: &mut DB::Connection, wait: Millis) -> Result<(), Stop> {
        let Statements { table, probe, assignment, update, on_stop } = &**self.0.as_ref().map_err(Clone::clone)?;
        let misfit = |cause| match Failed::of::<DB>(cause) {
            Failed { problem: Problem::NoTable | Problem::Mismatch, cause } => {
                Stop::Refused(Error::config(format!("the guard does not fit the table {table}: {cause}")))
            }
            failed => Stop::Failed(failed),
        };
        let verdicts =
            DB::texts(connection, DB::DIALECT.render(&probe.0, wait), probe.1.clone()).await.map_err(misfit)?;
        let assignment = match (&verdicts.iter().map(String::as_str).collect::<Vec<_>>()[..], assignment) {
            ([], _) => return Err(Error::from(ErrorKind::RowNotFound).into()),
            ([_, _, ..], _) => {
                return Err(Error::config(format!("`row` matches several rows of {table}; name a unique key")).into());
            }
            ([column], None) if DB::DIALECT.settable_column.is_some() => format!("{column} = {column}"),
            (_, None) => return Ok(()),
            (["go"], Some(assignment)) => assignment.clone(),
            (["done"], _) => {
                return Err(Error::new(ErrorKind::AlreadyDone, "the row is in the target state already").into());
            }
            _ => return Err(Error::from(*on_stop).into()),
        };
        let sql =
            DB::DIALECT.render(&format!("UPDATE {table} SET {assignment} WHERE {} {{restore_wait}}", update.0), wait);
        match DB::execute(connection, sql, update.1.clone()).await.map_err(misfit)? {
            1 => Ok(()),
            rows => {
                Err(Error::config(format!("the guard changed {rows} rows of {table}, not one; name a unique key"))
                    .into())
            }
        }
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
