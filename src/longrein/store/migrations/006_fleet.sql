-- Temporal's task queue for each pool. Its name is random in part, so that stores can share a namespace.
CREATE TABLE pools (
    name TEXT PRIMARY KEY,
    queue TEXT NOT NULL
);

-- A claim that admission has made for a pool, and that no worker has taken yet. It is sent to Temporal when `due`.
CREATE TABLE tickets (
    task TEXT PRIMARY KEY,
    epoch INTEGER NOT NULL,
    pool TEXT NOT NULL,
    due DOUBLE PRECISION NOT NULL
);

-- A git pack of the objects that `tree` has and `base` lacks. `owner` is the root of the tasks that made it, or empty
-- for a snapshot. A base is a snapshot or has the same owner, so erasing one owner's packs harms no other's.
CREATE TABLE packs (
    project TEXT NOT NULL,
    tree TEXT NOT NULL,
    owner TEXT NOT NULL,
    base TEXT,
    depth INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (project, tree, owner)
);
CREATE INDEX packs_of_an_owner ON packs (owner, project, at);

CREATE TABLE pack_parts (
    owner TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    part INTEGER NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (owner, sha256, part)
);
