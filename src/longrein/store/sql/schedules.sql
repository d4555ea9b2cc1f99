-- name: save_schedule
INSERT INTO schedules (project, name, record, next_at) VALUES (:project, :name, :record, :next_at)
ON CONFLICT (project, name) DO UPDATE SET record = excluded.record, next_at = excluded.next_at;

-- name: remove_schedule
DELETE FROM schedules WHERE project = :project AND name = :name RETURNING name;

-- name: schedules
SELECT record, next_at, last_at, last_result FROM schedules ORDER BY project, name;

-- name: next_schedule
SELECT MIN(next_at) FROM schedules;

-- name: due_schedules
SELECT record FROM schedules WHERE next_at <= :now;

-- name: claim_schedule
UPDATE schedules SET next_at = :until WHERE record = :record AND next_at <= :now RETURNING 1;

-- name: schedule_fired
UPDATE schedules SET next_at = :next_at, last_at = :now, last_result = :result
WHERE project = :project AND name = :name AND record = :record;

-- name: taken_issues
SELECT number FROM issues WHERE repository = :repository;

-- name: unreported_issues
SELECT number, task FROM issues WHERE repository = :repository AND reported = 0 ORDER BY number;

-- name: take_issue
INSERT INTO issues (repository, number, task) VALUES (:repository, :number, :task) ON CONFLICT DO NOTHING;

-- name: issue_reported
UPDATE issues SET reported = 1 WHERE repository = :repository AND number = :number;
