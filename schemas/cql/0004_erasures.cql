-- Every statement can be repeated.

-- A copy of the erasures topic: for each erased player, a salted hash of their id. The source
-- "copy of erasures" in source_offsets says how far it reaches. A row is written again with each deletion.
CREATE TABLE IF NOT EXISTS {keyspace}.erasures (
    digest uuid PRIMARY KEY,
    salt uuid
);
