CREATE TABLE schedules (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    next_at DOUBLE PRECISION NOT NULL,
    last_at DOUBLE PRECISION,
    last_result TEXT,
    PRIMARY KEY (project, name)
);

-- The issues that intake has made tasks of. A row outlives its task, so that no issue is taken twice.
CREATE TABLE issues (
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    task TEXT NOT NULL,
    reported INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (repository, number)
);
