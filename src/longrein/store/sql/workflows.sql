-- name: open_in_tree
SELECT record FROM tasks WHERE root = :root AND open = 1 ORDER BY created, name LIMIT :limit;
