CREATE TABLE IF NOT EXISTS idem_records (
    id         BYTEA PRIMARY KEY,
    record     BYTEA NOT NULL,
    expires_at BIGINT NOT NULL -- milliseconds since the Unix epoch
);
CREATE INDEX IF NOT EXISTS idem_records_expires_at ON idem_records (expires_at);
