-- name: open_destination
INSERT INTO destinations (destination, since) VALUES (:destination, :now) ON CONFLICT DO NOTHING;

-- name: destination_since
SELECT since FROM destinations WHERE destination = :destination;

-- name: advance_destination
UPDATE destinations SET since = :since WHERE destination = :destination AND since < :since;

-- name: news_for
SELECT task, seq, at, kind FROM events
WHERE kind IN ('asked', 'ended', 'refused', 'returned') AND kind = :kind AND at >= :since AND NOT EXISTS (
    SELECT 1 FROM outbox WHERE destination = :destination AND subject = events.task || '/' || CAST(events.seq AS TEXT)
) ORDER BY at;

-- name: post
INSERT INTO outbox (destination, subject, message, at, due) VALUES (:destination, :subject, :message, :at, :due)
ON CONFLICT DO NOTHING;

-- name: next_to_send
SELECT subject, message, attempts, due FROM outbox WHERE destination = :destination AND due IS NOT NULL
ORDER BY due, at LIMIT 1;

-- name: attempt_sending
UPDATE outbox SET attempts = attempts + 1, due = :due
WHERE destination = :destination AND subject = :subject AND attempts = :attempts AND due IS NOT NULL RETURNING 1;

-- name: mark_sent
UPDATE outbox SET due = NULL, message = '' WHERE destination = :destination AND subject = :subject;

-- name: expire_outbox
DELETE FROM outbox WHERE at < :before;

-- name: erase_messages
UPDATE outbox SET due = NULL, message = '' WHERE subject LIKE :task || '/%';
