-- `record` is the whole task; the columns beside it are copies for the indexes.
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    root TEXT NOT NULL,
    parent TEXT,
    name TEXT,
    key TEXT,
    project TEXT NOT NULL,
    role TEXT NOT NULL,
    priority INTEGER NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    state TEXT NOT NULL,
    open INTEGER NOT NULL,
    wake_at DOUBLE PRECISION,
    claim_until DOUBLE PRECISION,
    lane TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE UNIQUE INDEX one_open_task_for_a_key ON tasks (project, key) WHERE key IS NOT NULL AND open = 1;
CREATE UNIQUE INDEX one_child_for_a_name ON tasks (parent, name) WHERE parent IS NOT NULL;
CREATE INDEX open_tasks ON tasks (state, priority DESC, created) WHERE open = 1;
CREATE INDEX sleeping_tasks ON tasks (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX tasks_of_a_tree ON tasks (root);
CREATE INDEX roots_by_age ON tasks (created) WHERE parent IS NULL;
CREATE INDEX roots_of_a_project ON tasks (project, created) WHERE parent IS NULL;

CREATE TABLE events (
    task TEXT NOT NULL,
    seq INTEGER NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    kind TEXT NOT NULL,
    body BYTEA NOT NULL,
    hash BYTEA NOT NULL,
    PRIMARY KEY (task, seq)
);

CREATE TABLE blobs (
    sha256 TEXT PRIMARY KEY,
    data BYTEA NOT NULL
);

-- A task can read only the blobs that it holds.
CREATE TABLE holdings (
    task TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (task, sha256)
) WITHOUT ROWID;

-- What each tree of tasks has used of its one budget.
CREATE TABLE spend (
    root TEXT PRIMARY KEY,
    tasks INTEGER NOT NULL DEFAULT 0,
    requests INTEGER NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    usd DOUBLE PRECISION NOT NULL DEFAULT 0,
    unpriced INTEGER NOT NULL DEFAULT 0,
    seconds DOUBLE PRECISION NOT NULL DEFAULT 0
) WITHOUT ROWID;
