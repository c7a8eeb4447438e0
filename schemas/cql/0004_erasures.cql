-- Every statement can be repeated, and all of it only adds: schema 1 still runs on it. The first erasure
-- sets store.migrations[4] to 4, because an older version would bring the player back.

-- A copy of the erasures topic: for each erased player, a salted hash of their id. The source
-- "copy of erasures" in source_offsets says how far it reaches. A row is written again with each deletion.
CREATE TABLE IF NOT EXISTS {keyspace}.erasures (
    digest uuid PRIMARY KEY,
    salt uuid
);
