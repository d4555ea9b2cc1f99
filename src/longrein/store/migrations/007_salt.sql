-- The one salt of a fleet's redaction markers, so that a marker means the same on every machine.
CREATE TABLE salt (
    id INTEGER PRIMARY KEY,
    value BYTEA NOT NULL
);
