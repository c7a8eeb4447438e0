-- Every statement can be repeated: init passes over columns that exist.

-- True if copies of the row's awards are looked for in the days around it. Rows of schema 6 and before lack it.
ALTER TABLE {keyspace}.ledger ADD across_days boolean;

-- True if each of the row's awards has a lower copy in another day, and so does not count. It is never taken back.
-- If only some awards of a row are superseded, a second row lists those, and has no other column.
ALTER TABLE {keyspace}.ledger ADD superseded boolean;

-- With the key and the write timestamp of a rollup: hashes of the ids of the events in the last days before its cutoff.
-- The value is the rollup's entries and the number of hashes, as 8 bytes each so that the fuller wins a tie, and then
-- the hashes, as src/ledger/id_hashes.rs writes them.
ALTER TABLE {keyspace}.sums ADD recent_ids map<uuid, blob> STATIC;
