-- What a role remembers of a project. `scope` is a digest of all that its writer could read.
CREATE TABLE role_memory (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    role TEXT NOT NULL,
    scope TEXT NOT NULL,
    text TEXT NOT NULL,
    task TEXT NOT NULL,
    call TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL
);
CREATE INDEX memory_of_a_role ON role_memory (project, role, scope, at);
CREATE INDEX memory_by_writer ON role_memory (task);
