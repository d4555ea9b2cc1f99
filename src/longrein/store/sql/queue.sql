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
SELECT lane, priority, since, (
    SELECT id FROM tasks WHERE open = 1 AND root = turns.root AND state = 'queued' AND lane = turns.lane
    ORDER BY created LIMIT 1
), (SELECT MAX(lane) FROM turns) FROM turns WHERE lane > :after ORDER BY lane, priority DESC, since LIMIT 1;

-- name: busy_lanes
SELECT lane, COUNT(*) FROM tasks WHERE open = 1 AND state IN ('running', 'compacting', 'verifying') GROUP BY lane;

-- name: count_in_state
SELECT COUNT(*) FROM tasks WHERE open = 1 AND state = :state;

-- name: expired
SELECT record FROM tasks
WHERE open = 1 AND state IN ('running', 'compacting', 'verifying') AND claim_until < :now;

-- name: spend_on_day
INSERT INTO days (day, usd) VALUES (:day, :usd) ON CONFLICT (day) DO UPDATE SET usd = days.usd + excluded.usd;

-- name: spent_on_day
SELECT usd FROM days WHERE day = :day;

-- name: backlog_growth
SELECT (SELECT COUNT(*) FROM tasks WHERE parent IS NULL AND created >= :start AND created < :stop) - (
    SELECT COUNT(*) FROM events JOIN spend ON spend.root = events.task
    WHERE kind IN ('asked', 'ended', 'refused', 'returned') AND kind = 'ended' AND at >= :start AND at < :stop
);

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

-- name: budgets
-- The fields of the tree's Budget, and then what people have added to the task's own.
SELECT
    limits, requests, input_tokens + output_tokens, spend.usd, seconds,
    1 + COALESCE(tree.rounds, 0), COALESCE(tree.usd, 0), COALESCE(tree.tasks, 0), COALESCE(tree.refused, 0),
    spend.tasks, dearest,
    1 + COALESCE(own.rounds, 0), COALESCE(own.usd, 0), COALESCE(own.tasks, 0), COALESCE(own.refused, 0)
FROM spend LEFT JOIN extensions tree ON tree.task = root LEFT JOIN extensions own ON own.task = :task
WHERE root = :root;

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
