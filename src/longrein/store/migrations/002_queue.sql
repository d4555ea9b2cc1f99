-- One row for each tree that has tasks queued in a lane. Trees take turns, so admission reads only the head of each lane.
CREATE TABLE turns (
    root TEXT NOT NULL,
    lane TEXT NOT NULL,
    priority INTEGER NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (root, lane)
) WITHOUT ROWID;
CREATE INDEX turns_in_order ON turns (lane, priority DESC, since);
CREATE INDEX open_tasks_of_a_tree ON tasks (root, state, lane, created) WHERE open = 1;

-- Providers that are not to be asked for a while.
CREATE TABLE holds (
    address TEXT PRIMARY KEY,
    until DOUBLE PRECISION NOT NULL,
    failures INTEGER NOT NULL,
    reason TEXT NOT NULL
);

-- The most that each request under way may cost.
CREATE TABLE reservations (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL,
    root TEXT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    tokens BIGINT NOT NULL
);

-- What people have added to a task's budget.
CREATE TABLE extensions (
    task TEXT PRIMARY KEY,
    rounds INTEGER NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    tasks INTEGER NOT NULL,
    refused INTEGER NOT NULL
);

-- The root's limits, so that its children need not read its contract; and the most that one request has cost.
ALTER TABLE spend ADD COLUMN limits TEXT;
ALTER TABLE spend ADD COLUMN dearest DOUBLE PRECISION NOT NULL DEFAULT 0;

-- The money spent on each day since 1970, in UTC.
CREATE TABLE days (
    day INTEGER PRIMARY KEY,
    usd DOUBLE PRECISION NOT NULL
);
