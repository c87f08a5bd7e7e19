CREATE TABLE IF NOT EXISTS idem_records (
    id         BLOB PRIMARY KEY NOT NULL,
    record     BLOB NOT NULL,
    expires_at INTEGER NOT NULL -- milliseconds since the Unix epoch
);
CREATE INDEX IF NOT EXISTS idem_records_expires_at ON idem_records (expires_at);
