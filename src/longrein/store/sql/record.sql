-- name: create_task
INSERT INTO tasks (id, root, parent, name, key, project, role, priority, created, state, open, lane, words, record)
VALUES (:id, :root, :parent, :name, :key, :project, :role, :priority, :created, 'queued', 1, :lane, :words, :record);

-- name: save_record
UPDATE tasks SET record = :record WHERE id = :id;

-- name: save_state
UPDATE tasks SET
    record = :record, state = :state, open = :open, wake_at = :wake_at,
    claim_until = CASE WHEN :claimed = 1 THEN COALESCE(:until, claim_until) END
WHERE id = :id;

-- name: task
SELECT record FROM tasks WHERE id = :id;

-- name: tasks_by_prefix
SELECT record FROM tasks WHERE id >= :prefix AND id < :prefix || 'zzzzzzzzzzzzzzzz' ORDER BY id LIMIT 5;

-- name: task_by_key
SELECT record FROM tasks WHERE project = :project AND key = :key AND open = 1;

-- name: children
SELECT record FROM tasks WHERE parent = :id ORDER BY created, name;

-- name: child
SELECT record FROM tasks WHERE parent = :id AND name = :name;

-- name: any_open_child
SELECT 1 FROM tasks WHERE parent = :id AND open = 1 LIMIT 1;

-- name: child_ids
SELECT id FROM tasks WHERE parent = :id ORDER BY created, name;

-- name: tree
SELECT record FROM tasks WHERE root = :root ORDER BY created, name;

-- name: subtree
WITH RECURSIVE beneath (id) AS (
    SELECT id FROM tasks WHERE id = :id UNION ALL SELECT tasks.id FROM beneath JOIN tasks ON tasks.parent = beneath.id
)
SELECT record FROM tasks WHERE id IN (SELECT id FROM beneath) ORDER BY created, name;

-- name: newest_roots
SELECT record FROM tasks WHERE parent IS NULL ORDER BY created DESC LIMIT :limit;

-- name: newest_roots_of_project
SELECT record FROM tasks WHERE parent IS NULL AND project = :project ORDER BY created DESC LIMIT :limit;

-- name: in_state
SELECT record FROM tasks WHERE open = 1 AND state = :state ORDER BY priority DESC, created LIMIT :limit;

-- name: claimed
SELECT record FROM tasks WHERE open = 1 AND state IN ('running', 'compacting', 'verifying');

-- name: open_roots
SELECT record FROM tasks WHERE open = 1 AND id = root;

-- name: any_open
SELECT 1 FROM tasks WHERE open = 1 LIMIT 1;

-- name: due
SELECT record FROM tasks WHERE wake_at <= :now;

-- name: next_wake
SELECT MIN(wake_at) FROM tasks WHERE wake_at IS NOT NULL;

-- name: add_event
INSERT INTO events (task, seq, at, kind, body, hash) VALUES (:task, :seq, :at, :kind, :body, :hash);

-- name: events
SELECT seq, at, kind, body, hash FROM events WHERE task = :task AND seq > :after ORDER BY seq LIMIT :limit;

-- name: add_blob
INSERT INTO blobs (sha256, data) VALUES (:sha256, :data) ON CONFLICT DO NOTHING;

-- name: hold_blob
INSERT INTO holdings (task, sha256) VALUES (:task, :sha256) ON CONFLICT DO NOTHING;

-- name: blob
SELECT data FROM blobs WHERE sha256 = :sha256;

-- name: held_blob
SELECT sha256 FROM holdings WHERE task = :task AND sha256 >= :prefix AND sha256 < :prefix || 'g' LIMIT 1;

-- name: count_task
INSERT INTO spend (root, limits) VALUES (:root, :limits) ON CONFLICT (root) DO UPDATE SET tasks = spend.tasks + 1;

-- name: add_spend
UPDATE spend SET
    requests = requests + :requests, input_tokens = input_tokens + :input_tokens,
    output_tokens = output_tokens + :output_tokens, usd = usd + :usd, unpriced = unpriced + :unpriced,
    seconds = seconds + :seconds, dearest = CASE WHEN :usd > dearest THEN :usd ELSE dearest END
WHERE root = :root;

-- name: spend
SELECT requests, input_tokens, output_tokens, usd, unpriced, seconds FROM spend WHERE root = :root;

-- name: needing_a_person
SELECT record FROM tasks WHERE open = 1 AND state IN ('waiting_for_approval', 'paused') ORDER BY created;

-- name: needing_a_person_in_tree
SELECT record FROM tasks WHERE open = 1 AND root = :root AND state IN ('waiting_for_approval', 'paused');

-- name: needing_a_person_in_subtree
WITH RECURSIVE beneath (id) AS (
    SELECT id FROM tasks WHERE id = :id UNION ALL SELECT tasks.id FROM beneath JOIN tasks ON tasks.parent = beneath.id
)
SELECT record FROM tasks WHERE id IN (SELECT id FROM beneath) AND state IN ('waiting_for_approval', 'paused');
