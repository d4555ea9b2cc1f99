-- name: erase_event
UPDATE events SET body = :body WHERE task = :task AND seq = :seq;

-- name: erase_record
UPDATE tasks SET record = :record, key = NULL, name = NULL, words = id WHERE id = :id;

-- name: erase_blobs
DELETE FROM blobs
WHERE sha256 IN (SELECT sha256 FROM holdings WHERE task IN (SELECT id FROM tasks WHERE root = :root))
AND sha256 NOT IN (SELECT sha256 FROM holdings WHERE task NOT IN (SELECT id FROM tasks WHERE root = :root));

-- name: forget_holdings_of_task
DELETE FROM holdings WHERE task = :task;

-- name: tasks_of_project
SELECT record FROM tasks WHERE project = :project;
