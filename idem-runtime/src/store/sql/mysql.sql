CREATE TABLE IF NOT EXISTS idem_records (
    id         BINARY(16) PRIMARY KEY,
    record     LONGBLOB NOT NULL,
    expires_at BIGINT NOT NULL, -- milliseconds since the Unix epoch
    INDEX idem_records_expires_at (expires_at)
) ENGINE = InnoDB;
