-- Every statement can be repeated: init passes over columns that exist.

-- For each award of the row, in the order of the minis: the mini's total before it and after it, as
-- zigzag varints. It names the match that won a level when its writer died before announcing it.
ALTER TABLE {keyspace}.ledger ADD changes blob;

-- The topics are the Kafka ids of those that the offsets belong to. The state and its cause are what
-- the owner said at reported_at. walk_from is the token at which the walk with this id goes on.
ALTER TABLE {keyspace}.checkpoints ADD (
    input_topic uuid,
    level_up_topic uuid,
    state text,
    cause text,
    reported_at timestamp,
    closings_walked frozen<set<uuid>>,
    walk_id uuid,
    walk_from bigint
);

-- A copy of the journal topic.
CREATE TABLE IF NOT EXISTS {keyspace}.journal (
    singleton int,
    id uuid,
    record blob,
    PRIMARY KEY ((singleton), id)
);

-- Every record of a source's partition before the offset is in this store. So is all that will
-- ever come of a topic that is gone, which has the greatest offset. The write timestamp is the offset.
-- The source "grant index" says how far the grants topic is in grant_parts.
CREATE TABLE IF NOT EXISTS {keyspace}.source_offsets (
    store_id uuid,
    source text,
    topic_id uuid,
    partition int,
    next_offset bigint,
    PRIMARY KEY ((store_id), source, topic_id, partition)
);

-- The index of the grants topic: two digests for each message of a grant.
CREATE TABLE IF NOT EXISTS {keyspace}.grant_parts (
    grant_id text,
    amounts uuid,
    paid_levels uuid,
    PRIMARY KEY ((grant_id), amounts, paid_levels)
);

-- Instances that have yielded, for `status`. A row expires unless its instance writes it again. The
-- grace is short, since a row that came back would be a false alarm for 30 s and no more.
CREATE TABLE IF NOT EXISTS {keyspace}.notices (
    singleton int,
    instance text,
    problem text,
    PRIMARY KEY ((singleton), instance)
) WITH gc_grace_seconds = 3600;
