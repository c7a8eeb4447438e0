-- Every statement can be repeated. These tables are an index of the dead-letter and closed-letter topics, from which
-- the instances fill them. A letter's value stays on its topic. No row is deleted and no null is written, so there
-- are no tombstones.

-- Where to find letters. key is a salted hash of a letter's, a player's or a match's id, and offset is in the
-- dead-letter topic. A letter's own key also says who closed it.
CREATE TABLE IF NOT EXISTS {keyspace}.dead_letter_keys (
    key uuid,
    offset bigint,
    dismissed_by text STATIC,
    retried_by text STATIC,
    PRIMARY KEY (key, offset)
);

-- A row for each letter, in blocks of 1,024 offsets. block is the first of those. repeats is the offset of the
-- previous copy of a letter that was written more than once.
-- Block -1 has a row for each other block instead, whose summary counts that block's open letters, as JSON.
-- Its write timestamp is 2^60 plus the number of facts that it covers, so the fuller summary wins.
CREATE TABLE IF NOT EXISTS {keyspace}.dead_letters (
    index_id uuid,
    block bigint,
    offset bigint,
    id uuid,
    refused_at timestamp,
    source text,
    reason text,
    repeats bigint,
    closed boolean,
    summary text,
    PRIMARY KEY ((index_id, block), offset)
);
