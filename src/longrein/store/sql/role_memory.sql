-- name: remember
INSERT INTO role_memory (id, project, role, scope, text, task, call, at)
VALUES (:id, :project, :role, :scope, :text, :task, :call, :at) ON CONFLICT DO NOTHING;

-- name: remembered_for
SELECT id, role, text, task, call, at FROM role_memory
WHERE project = :project AND role = :role AND scope = :scope ORDER BY at DESC, id LIMIT :limit;

-- name: remembered_in_project
SELECT id, role, text, task, call, at FROM role_memory WHERE project = :project ORDER BY role, at, id;

-- name: remembered_by_task
SELECT COUNT(*) FROM role_memory WHERE task = :task;

-- name: forget_note
DELETE FROM role_memory WHERE id = :id;

-- name: forget_notes_of_task
DELETE FROM role_memory WHERE task = :task;
