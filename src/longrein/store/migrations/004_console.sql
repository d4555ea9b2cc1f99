-- What a search looks in: the id, title, role and folder, case-folded. The index holds all that a search reads.
ALTER TABLE tasks ADD COLUMN words TEXT NOT NULL DEFAULT '';
DROP INDEX roots_by_age;
CREATE INDEX roots_by_age ON tasks (created, state, words) WHERE parent IS NULL;

-- The events that reviews count and notifications tell of, across all tasks.
CREATE INDEX notable_events ON events (kind, at, task, seq)
WHERE kind IN ('asked', 'ended', 'refused', 'returned');

-- A destination is the digest of an address, because the address may hold a secret.
CREATE TABLE destinations (
    destination TEXT PRIMARY KEY,
    since DOUBLE PRECISION NOT NULL
);

-- `due` is NULL once a message was sent. The row stays for a while, so that it is not sent again.
CREATE TABLE outbox (
    destination TEXT NOT NULL,
    subject TEXT NOT NULL,
    message TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due DOUBLE PRECISION,
    PRIMARY KEY (destination, subject)
);
CREATE INDEX unsent ON outbox (destination, due) WHERE due IS NOT NULL;
