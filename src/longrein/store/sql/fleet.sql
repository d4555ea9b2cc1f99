-- name: open_pool
INSERT INTO pools (name, queue) VALUES (:name, :queue) ON CONFLICT DO NOTHING;

-- name: pools
SELECT name, queue FROM pools ORDER BY name;

-- name: queued_lanes
SELECT lane, COUNT(*) FROM tasks WHERE open = 1 AND state = 'queued' GROUP BY lane;

-- name: issue_ticket
INSERT INTO tickets (task, epoch, pool, due) VALUES (:task, :epoch, :pool, 0)
ON CONFLICT (task) DO UPDATE SET epoch = excluded.epoch, pool = excluded.pool, due = 0;

-- name: tickets
SELECT task, epoch, due FROM tickets WHERE pool = :pool;

-- name: postpone_ticket
UPDATE tickets SET due = :due WHERE task = :task AND epoch = :epoch RETURNING 1;

-- name: take_ticket
DELETE FROM tickets WHERE task = :task AND epoch = :epoch RETURNING 1;

-- name: add_pack_part
INSERT INTO pack_parts (owner, sha256, part, data) VALUES (:owner, :sha256, :part, :data) ON CONFLICT DO NOTHING;

-- name: pack_part
SELECT data FROM pack_parts WHERE owner = :owner AND sha256 = :sha256 AND part = :part;

-- name: add_pack
INSERT INTO packs (project, tree, owner, base, depth, sha256, at)
VALUES (:project, :tree, :owner, :base, :depth, :sha256, :at) ON CONFLICT DO NOTHING;

-- name: any_pack
SELECT tree, owner, base, depth, sha256 FROM packs WHERE project = :project AND tree = :tree ORDER BY owner LIMIT 1;

-- name: pack_for_owner
SELECT tree, owner, base, depth, sha256 FROM packs WHERE project = :project AND tree = :tree AND owner IN ('', :owner)
ORDER BY owner LIMIT 1;

-- name: newest_snapshots
SELECT tree FROM packs WHERE owner = '' AND project = :project ORDER BY at DESC LIMIT :limit;

-- name: forget_packs_of_task
DELETE FROM packs WHERE owner = :task;

-- name: forget_pack_parts_of_task
DELETE FROM pack_parts WHERE owner = :task;

-- name: offer_salt
INSERT INTO salt (id, value) VALUES (1, :value) ON CONFLICT DO NOTHING;

-- name: salt
SELECT value FROM salt;
