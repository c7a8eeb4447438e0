-- Every statement can be repeated: init passes over columns that exist.

-- The table curves has a row for each record of the curves topic that counted, numbered in its column
-- version. For a record of format 2 that row has no xp_to_next, which stops a reader that knows only
-- one curve, and the record itself is here.
CREATE TABLE IF NOT EXISTS {keyspace}.curve_records (
    number int PRIMARY KEY,
    record blob
);

-- The version of the game server that sent the match.
ALTER TABLE {keyspace}.ledger ADD build text;
