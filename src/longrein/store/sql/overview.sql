-- name: search_roots
SELECT record FROM tasks
WHERE parent IS NULL AND created < :before AND state IN (:state_1, :state_2, :state_3)
    AND words LIKE :word_1 ESCAPE '!' AND words LIKE :word_2 ESCAPE '!' AND words LIKE :word_3 ESCAPE '!'
ORDER BY created DESC LIMIT :limit;

-- name: search_open
-- Here and in the counts, a task that was paused with its parent is left out: resuming the parent resumes it.
SELECT record FROM tasks
WHERE open = 1 AND state = :state AND (parent IS NULL OR :beneath = 1)
AND (state <> 'paused' OR NOT EXISTS (SELECT 1 FROM tasks above WHERE above.id = tasks.parent AND above.state = 'paused'))
    AND words LIKE :word_1 ESCAPE '!' AND words LIKE :word_2 ESCAPE '!' AND words LIKE :word_3 ESCAPE '!'
ORDER BY priority DESC, created LIMIT :limit;

-- name: open_counts
SELECT state, COUNT(*) FROM tasks WHERE open = 1
AND (state <> 'paused' OR NOT EXISTS (SELECT 1 FROM tasks above WHERE above.id = tasks.parent AND above.state = 'paused'))
GROUP BY state;

-- name: ended_since
-- Each query on notable events repeats the condition of their index, or SQLite would not use it.
SELECT tasks.record FROM events JOIN tasks ON tasks.id = events.task
WHERE kind IN ('asked', 'ended', 'refused', 'returned') AND kind = 'ended' AND at >= :since;

-- name: notable_since
SELECT role, project, task, seq, at, body FROM events JOIN tasks ON tasks.id = events.task
WHERE kind IN ('asked', 'ended', 'refused', 'returned') AND kind = :kind AND at >= :since;

-- name: waits_since
SELECT project, at, (
    SELECT later.at FROM events later
    WHERE later.task = events.task AND later.seq > events.seq AND later.kind IN ('answered', 'ended', 'moved')
    ORDER BY later.seq LIMIT 1
) FROM events JOIN tasks ON tasks.id = events.task
WHERE kind IN ('asked', 'ended', 'refused', 'returned') AND kind = 'asked' AND at >= :since;

-- name: last_verdict
SELECT kind FROM events WHERE task = :task AND kind IN ('proposed', 'returned') ORDER BY seq DESC LIMIT 1;

-- name: spend_of_ended
SELECT state, COUNT(*), SUM(usd), SUM(unpriced)
FROM events JOIN tasks ON tasks.id = events.task JOIN spend ON spend.root = events.task
WHERE kind IN ('asked', 'ended', 'refused', 'returned') AND kind = 'ended' AND at >= :since GROUP BY state;

-- name: spend_of_open
SELECT state, COUNT(*), SUM(usd), SUM(unpriced) FROM tasks JOIN spend ON spend.root = tasks.id
WHERE open = 1 GROUP BY state;

-- name: tree_progress
SELECT SUM((SELECT MAX(seq) FROM events WHERE task = tasks.id)) FROM tasks WHERE root = :root;

-- name: store_progress
SELECT
    (SELECT MAX(created) FROM tasks WHERE parent IS NULL),
    (SELECT SUM((SELECT MAX(seq) FROM events WHERE task = tasks.id)) FROM tasks
        WHERE open = 1 AND state IN ('running', 'compacting', 'verifying'));

-- name: began_delivering
SELECT 1 FROM events WHERE task = :task AND kind = 'delivering' LIMIT 1;

-- name: lease_events
SELECT seq, at, kind, body FROM events
WHERE task = :task AND kind IN ('leased', 'asked', 'answered', 'revoked') ORDER BY seq;
