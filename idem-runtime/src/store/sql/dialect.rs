//! What differs between the databases: SQL text and error codes.
//!
//! In the text `?` is a bound value, `{now}` the database's clock in milliseconds, and `{limit_wait}` and
//! `{restore_wait}` are those of [`Waits::Inline`].

#![cfg_attr(
    not(all(feature = "mysql", feature = "postgres", feature = "sqlite")),
    allow(dead_code, reason = "each database needs only a part of this")
)]

use crate::time::Millis;

pub struct Dialect {
    pub(crate) schema: &'static str,
    /// Goes in front of the schema when idem runs it.
    pub(crate) before_schema: &'static str,
    /// Counts the `idem_records` tables.
    pub(crate) has_schema: &'static str,
    /// Gives the file that holds the database, for one that allows a single writer.
    pub(crate) file: Option<&'static str>,
    /// sqlx runs it on a thread of its own, which works through a queue whatever becomes of the futures.
    pub(crate) is_embedded: bool,
    pub(crate) numbers_parameters: bool,
    pub(crate) quote: char,
    pub(crate) now: &'static str,
    pub(crate) begin: &'static str,
    /// Begins a transaction whose reads see what was committed before it took its locks.
    pub(crate) begin_batch: &'static str,
    /// Makes a `SELECT` lock its rows, and see their latest version.
    pub(crate) for_update: &'static str,
    /// Makes a `SELECT` pass over what is not committed, at every isolation level, without waiting for it.
    pub(crate) committed: &'static str,
    /// Inserts id, record and time to keep, unless the id is there. It counts the rows that it inserts.
    pub(crate) insert_new: &'static str,
    /// The same, but it replaces an expired record too, and waits for a transaction that has the id.
    pub(crate) claim: &'static str,
    /// Whether `claim` counts a row only if it wrote one.
    pub(crate) counts_claims: bool,
    /// Does what [`REPLACE`] does, to a claim that this transaction has made.
    pub(crate) complete: &'static str,
    /// Ends an `INSERT` that only locks the rows which are there already.
    pub(crate) or_lock: &'static str,
    /// Ends an `INSERT` that replaces the rows which are there already.
    pub(crate) or_replace: &'static str,
    /// Deletes up to 1,000 expired rows.
    pub(crate) purge: &'static str,
    /// Names a column of `{table}` that can be set to itself, or else is empty, where locking a row takes an update.
    pub(crate) settable_column: Option<&'static str>,
    pub(crate) waits: Waits,
    pub(crate) codes: &'static [(&'static str, Problem)],
}

/// Sets record and time to keep under an id, if the record starts with a prefix of `{length}` bytes.
pub(super) const REPLACE: &str =
    "UPDATE idem_records SET record = ?, expires_at = {now} + ? WHERE id = ? AND substr(record, 1, {length}) = ?";

/// How to limit the wait for a lock to `{wait}`, and how to put the old limit back.
pub(crate) enum Waits {
    /// A condition inside a statement, and an expression. A rollback puts the old limit back too.
    Inline { limit: &'static str, restore: &'static str },
    /// Statements that change a setting of the connection, in units of `unit`. `{old}` is what `get` gave before.
    Setting { get: Option<&'static str>, limit: &'static str, restore: &'static str, unit: Millis },
}

/// What an error of the database says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    /// The wait for a lock ran out.
    Busy,
    /// A deadlock or a serialization failure: the transaction must start again.
    Conflict,
    NoTable,
    /// A missing column or schema, or a value that its column does not take.
    Mismatch,
    /// A wrong password, a missing right, a missing database.
    Denied,
    /// The connection is gone, and what was sent on it may or may not have been applied.
    Lost,
    Other,
}

impl Dialect {
    /// Fills in `template`.
    pub(crate) fn render(&self, template: &str, wait: Millis) -> String {
        let mut sql = String::with_capacity(2 * template.len());
        let (mut rest, mut parameter) = (template, 0);
        while let Some(at) = rest.find(['?', '{']) {
            let (text, from_token) = rest.split_at(at);
            let length = if from_token.starts_with('?') { 1 } else { from_token.find('}').map_or(1, |end| end + 1) };
            let (token, after) = from_token.split_at(length);
            sql.push_str(text);
            match (token, &self.waits) {
                ("?", _) if self.numbers_parameters => {
                    parameter += 1;
                    sql.extend(["$", itoa::Buffer::new().format(parameter)]);
                }
                ("{now}", _) => sql.push_str(self.now),
                ("{for_update}", _) => sql.push_str(self.for_update),
                ("{limit_wait}", Waits::Inline { .. }) => sql.push_str(&self.waits.limit(wait)),
                ("{limit_wait}", Waits::Setting { .. }) => sql.push_str("TRUE"),
                ("{restore_wait}", Waits::Inline { restore, .. }) => sql.extend(["RETURNING ", restore]),
                ("{restore_wait}", Waits::Setting { .. }) => {}
                _ => sql.push_str(token),
            }
            rest = after;
        }
        sql + rest
    }
}

impl Waits {
    /// The SQL that sets the limit. That is never zero milliseconds, which would mean no limit.
    pub fn limit(&self, wait: Millis) -> String {
        let (limit, unit) = match *self {
            Self::Inline { limit, .. } => (limit, Millis(1)),
            Self::Setting { limit, unit, .. } => (limit, unit),
        };
        let units = wait.0.min(i32::MAX.unsigned_abs().into()).div_ceil(unit.0).max((unit == Millis(1)).into());
        limit.replace("{wait}", itoa::Buffer::new().format(units))
    }
}

#[cfg(feature = "postgres")]
pub(super) const POSTGRES: Dialect = Dialect {
    schema: include_str!("postgres.sql"),
    // Two `CREATE TABLE IF NOT EXISTS` at once can both find nothing. The number spells "idem".
    before_schema: "SELECT pg_advisory_xact_lock(1768187245);",
    has_schema: "SELECT count(to_regclass('idem_records'))",
    file: None,
    is_embedded: false,
    numbers_parameters: true,
    quote: '"',
    now: "(date_part('epoch', statement_timestamp()) * 1000)::bigint",
    begin: "BEGIN",
    begin_batch: "BEGIN ISOLATION LEVEL READ COMMITTED",
    for_update: "FOR NO KEY UPDATE",
    committed: "",
    insert_new: "INSERT INTO idem_records VALUES (?, ?, {now} + ?) ON CONFLICT (id) DO NOTHING",
    claim: "INSERT INTO idem_records SELECT ?, ?, {now} + ? WHERE {limit_wait} \
            ON CONFLICT (id) DO UPDATE SET record = excluded.record, expires_at = excluded.expires_at \
            WHERE idem_records.expires_at <= {now} {restore_wait}",
    counts_claims: true,
    // An `UPDATE` reads the index, which under SERIALIZABLE makes calls with neighbouring keys fail each other.
    complete: "WITH written AS (INSERT INTO idem_records VALUES ($3, '', 0) \
               ON CONFLICT (id) DO UPDATE SET record = $1, expires_at = {now} + $2 \
               WHERE substr(idem_records.record, 1, {length}) = $4 RETURNING expires_at) \
               SELECT FROM written WHERE expires_at > 0",
    or_lock: "ON CONFLICT (id) DO UPDATE SET expires_at = 0 WHERE FALSE",
    or_replace: "ON CONFLICT (id) DO UPDATE SET record = excluded.record, expires_at = excluded.expires_at",
    purge: "DELETE FROM idem_records WHERE id = ANY (ARRAY(\
            SELECT id FROM idem_records WHERE expires_at <= {now} LIMIT 1000 FOR UPDATE SKIP LOCKED))",
    // Under REPEATABLE READ a waiter must fail, or it would go on with a snapshot from before the lock.
    settable_column: Some(
        "coalesce((SELECT attname::text FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0 \
         AND NOT attisdropped AND attidentity <> 'a' AND attgenerated = '' AND attname ~ '^[[:alnum:]_]+$' \
         AND has_column_privilege(attrelid, attnum, 'UPDATE') ORDER BY attnum LIMIT 1), '')",
    ),
    waits: Waits::Inline {
        limit: "(SELECT set_config('idem.lock_timeout', current_setting('lock_timeout'), true) \
                || set_config('lock_timeout', '{wait}', true)) IS NOT NULL",
        restore: "set_config('lock_timeout', current_setting('idem.lock_timeout'), true)",
    },
    codes: &[
        ("55P03", Problem::Busy),
        ("40001", Problem::Conflict),
        ("40P01", Problem::Conflict),
        ("42P01", Problem::NoTable),
        ("3F000", Problem::NoTable),
        ("42703", Problem::Mismatch),
        ("42804", Problem::Mismatch),
        ("42883", Problem::Mismatch),
        ("42704", Problem::Mismatch),
        ("22003", Problem::Mismatch),
        ("22021", Problem::Mismatch),
        ("22P02", Problem::Mismatch),
        ("28000", Problem::Denied),
        ("28P01", Problem::Denied),
        ("3D000", Problem::Denied),
        ("42501", Problem::Denied),
        ("57P01", Problem::Lost),
        ("57P02", Problem::Lost),
        ("57P05", Problem::Lost),
        ("25P03", Problem::Lost),
        // A pooler or a cluster that has lost track of the statement.
        ("08006", Problem::Lost),
        ("08P01", Problem::Lost),
        ("40003", Problem::Lost),
        // A primary that has become a standby.
        ("25006", Problem::Lost),
    ],
};

#[cfg(feature = "mysql")]
pub(super) const MYSQL: Dialect = Dialect {
    schema: include_str!("mysql.sql"),
    before_schema: "",
    has_schema: "SELECT count(*) FROM information_schema.tables \
                 WHERE table_schema = DATABASE() AND table_name = 'idem_records'",
    file: None,
    is_embedded: false,
    numbers_parameters: false,
    quote: '`',
    now: "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)",
    begin: "BEGIN",
    begin_batch: "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN",
    for_update: "FOR UPDATE",
    // MySQL reads the first comment, and MariaDB the second.
    committed: "/*!80001 FOR SHARE */ /*M! LOCK IN SHARE MODE */ SKIP LOCKED",
    insert_new: "INSERT IGNORE INTO idem_records VALUES (?, ?, {now} + ?)",
    claim: "INSERT INTO idem_records VALUES (?, ?, {now} + ?) ON DUPLICATE KEY UPDATE \
            record = IF(expires_at <= {now}, VALUES(record), record), \
            expires_at = IF(expires_at <= {now}, VALUES(expires_at), expires_at)",
    counts_claims: false,
    complete: REPLACE,
    or_lock: "ON DUPLICATE KEY UPDATE expires_at = expires_at",
    or_replace: "ON DUPLICATE KEY UPDATE record = VALUES(record), expires_at = VALUES(expires_at)",
    purge: "DELETE FROM idem_records WHERE expires_at <= {now} ORDER BY expires_at LIMIT 1000",
    settable_column: None,
    // The server keeps the old limit, so the next call puts it back if this one is dropped.
    waits: Waits::Setting {
        get: None,
        limit: "SET @idem_wait = CAST(COALESCE(@idem_wait, @@innodb_lock_wait_timeout) AS UNSIGNED), \
                innodb_lock_wait_timeout = {wait}",
        restore: "SET innodb_lock_wait_timeout = @idem_wait, @idem_wait = NULL",
        unit: Millis::secs(1),
    },
    codes: &[
        ("1205", Problem::Busy),
        ("1213", Problem::Conflict),
        ("1020", Problem::Conflict),
        ("1146", Problem::NoTable),
        ("1049", Problem::Mismatch),
        ("1054", Problem::Mismatch),
        ("1264", Problem::Mismatch),
        ("1265", Problem::Mismatch),
        ("1366", Problem::Mismatch),
        ("1044", Problem::Denied),
        ("1045", Problem::Denied),
        ("1142", Problem::Denied),
        ("1698", Problem::Denied),
        ("1053", Problem::Lost),
        ("1180", Problem::Lost),
        ("1927", Problem::Lost),
        ("4031", Problem::Lost),
        // A primary that has become read-only.
        ("1290", Problem::Lost),
    ],
};

#[cfg(feature = "sqlite")]
pub(super) const SQLITE: Dialect = Dialect {
    schema: include_str!("sqlite.sql"),
    before_schema: "PRAGMA journal_mode = WAL;",
    has_schema: "SELECT count(*) FROM sqlite_master WHERE name = 'idem_records_expires_at'",
    file: Some("SELECT file FROM pragma_database_list WHERE name = 'main'"),
    is_embedded: true,
    numbers_parameters: false,
    // A name in double quotes that is no column would pass for a string.
    quote: '`',
    now: "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
    begin: "BEGIN IMMEDIATE",
    begin_batch: "BEGIN IMMEDIATE",
    for_update: "",
    committed: "",
    insert_new: "INSERT INTO idem_records VALUES (?, ?, {now} + ?) ON CONFLICT (id) DO NOTHING",
    claim: "INSERT INTO idem_records VALUES (?, ?, {now} + ?) \
            ON CONFLICT (id) DO UPDATE SET record = excluded.record, expires_at = excluded.expires_at \
            WHERE expires_at <= {now}",
    counts_claims: true,
    complete: REPLACE,
    or_lock: "ON CONFLICT (id) DO NOTHING",
    or_replace: "ON CONFLICT (id) DO UPDATE SET record = excluded.record, expires_at = excluded.expires_at",
    purge: "DELETE FROM idem_records WHERE id IN (SELECT id FROM idem_records WHERE expires_at <= {now} LIMIT 1000)",
    settable_column: None,
    waits: Waits::Setting {
        get: Some("PRAGMA busy_timeout"),
        limit: "PRAGMA busy_timeout = {wait}",
        restore: "PRAGMA busy_timeout = {old}",
        unit: Millis(1),
    },
    // SQLite has one code for all mistakes in a statement, so those go by the start of the message.
    codes: &[
        ("5", Problem::Busy),
        ("261", Problem::Busy),
        ("517", Problem::Conflict),
        ("6", Problem::Conflict),
        ("262", Problem::Conflict),
        ("no such table", Problem::NoTable),
        ("no such column", Problem::Mismatch),
        ("8", Problem::Denied),
        ("14", Problem::Denied),
        ("26", Problem::Denied),
    ],
};
