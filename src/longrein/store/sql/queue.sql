-- name: join_queue
INSERT INTO turns (root, lane, priority, since) SELECT root, lane, priority, created FROM tasks WHERE id = :id
ON CONFLICT DO NOTHING;

-- name: leave_queue
DELETE FROM turns WHERE root = :root AND NOT EXISTS (
    SELECT 1 FROM tasks WHERE open = 1 AND root = turns.root AND state = 'queued' AND lane = turns.lane
);

-- name: end_turn
UPDATE turns SET since = :now WHERE root = :root AND lane = (SELECT lane FROM tasks WHERE id = :id);

-- name: change_lane
UPDATE tasks SET lane = :lane WHERE id = :id;

-- name: lane
SELECT lane FROM tasks WHERE id = :id;

-- name: head_of_next_lane
SELECT lane, priority, since, root FROM turns WHERE lane > :after ORDER BY lane, priority DESC, since LIMIT 1;

-- name: next_of_tree
SELECT record FROM tasks WHERE open = 1 AND root = :root AND state = 'queued' AND lane = :lane ORDER BY created LIMIT 1;

-- name: busy_lanes
SELECT lane, COUNT(*) FROM tasks WHERE open = 1 AND state IN ('running', 'compacting', 'verifying') GROUP BY lane;

-- name: count_in_state
SELECT COUNT(*) FROM tasks WHERE open = 1 AND state = :state;

-- name: extend_claim
UPDATE tasks SET claim_until = :until WHERE id = :id;

-- name: expired
SELECT record FROM tasks
WHERE open = 1 AND state IN ('running', 'compacting', 'verifying') AND claim_until < :now;

-- name: count_hour
INSERT INTO hours (hour, usd, growth) VALUES (:hour, :usd, :growth)
ON CONFLICT (hour) DO UPDATE SET usd = hours.usd + excluded.usd, growth = hours.growth + excluded.growth;

-- name: hours_since
SELECT usd, growth FROM hours WHERE hour >= :hour;

-- name: holds
SELECT address, until, failures, reason FROM holds;

-- name: hold
INSERT INTO holds (address, until, failures, reason) VALUES (:address, :until, :failures, :reason)
ON CONFLICT (address) DO UPDATE SET until = excluded.until, failures = excluded.failures, reason = excluded.reason;

-- name: lift_hold
DELETE FROM holds WHERE address = :address AND until <= :now;

-- name: reserve
INSERT INTO reservations (id, task, root, usd, tokens) VALUES (:id, :task, :root, :usd, :tokens);

-- name: release
DELETE FROM reservations WHERE id = :id;

-- name: release_all
DELETE FROM reservations WHERE task = :task;

-- name: reserved
SELECT COUNT(*), COALESCE(SUM(usd), 0), COALESCE(SUM(tokens), 0) FROM reservations WHERE root = :root;

-- name: reserved_by_all
SELECT COALESCE(SUM(usd), 0) FROM reservations;

-- name: limits
SELECT limits FROM spend WHERE root = :root;

-- name: dearest
SELECT dearest FROM spend WHERE root = :root;

-- name: extension
SELECT rounds, usd, tasks, refused FROM extensions WHERE task = :task;

-- name: extend_budget
INSERT INTO extensions (task, rounds, usd, tasks, refused) VALUES (:task, 1 - :refused, :usd, :tasks, :refused)
ON CONFLICT (task) DO UPDATE SET
    rounds = extensions.rounds + excluded.rounds, usd = extensions.usd + excluded.usd,
    tasks = extensions.tasks + excluded.tasks, refused = excluded.refused;

-- name: any_work
SELECT 1 FROM tasks WHERE open = 1 AND state IN ('queued', 'running', 'compacting', 'verifying')
UNION ALL SELECT 1 FROM tasks WHERE wake_at IS NOT NULL AND state = 'waiting' LIMIT 1;

-- name: has_ended
SELECT 1 FROM tasks WHERE id = :id AND open = 0;
