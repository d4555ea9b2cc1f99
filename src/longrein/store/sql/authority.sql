-- name: revocations
SELECT body FROM events WHERE task = :task AND kind = 'revoked' ORDER BY seq;
