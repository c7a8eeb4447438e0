-- Every statement can be repeated: init passes over columns that exist. From this version on, the write timestamps of sums, rollups, marks and offsets
-- start at 2^60, so that they win over any cell that a restore or a person has stamped with the time of day.

-- The offsets of a checkpoint hold under its incarnation: Kafka's epoch, a digest of the Cassandra nodes and their
-- starts, and the last of those starts. The durable point holds under any: its offsets in the by-player and the
-- level-up topic, its epoch, its partition count, and the offset and stamp of the last record before it, or -1.
-- sealed is written at timestamp 2^60. A row that was dumped and inserted again has lost that, and is not believed.
-- A point-in-time restore replays no checkpoint, just as it replays no sum.
ALTER TABLE {keyspace}.checkpoints ADD (
    incarnation frozen<tuple<bigint, uuid, bigint>>,
    durable frozen<tuple<bigint, bigint, bigint, int, bigint, timestamp>>,
    check_sums_to bigint,
    sealed boolean
);

-- The level-ups that Kafka may not have on disk yet. end_offset is where their transaction ended in the partition.
-- A commit that was in flight during a crash can end where a lost one did, so id tells the two apart.
-- Each has its player's token in place of their id, so an erasure has nothing to delete here.
-- An owner deletes them about a minute after it wrote them. The TTL is for those that no owner comes back to.
CREATE TABLE IF NOT EXISTS {keyspace}.outbox (
    store_id uuid,
    topic_id uuid,
    partition int,
    end_offset bigint,
    epoch bigint,
    id uuid,
    level_ups frozen<list<frozen<tuple<bigint, blob>>>>,
    PRIMARY KEY ((store_id), topic_id, partition, end_offset, epoch, id)
) WITH default_time_to_live = 604800 AND gc_grace_seconds = 3600;

-- The furthest by-player or grants record that was read in each of Kafka's epochs. The greatest offset wins.
CREATE TABLE IF NOT EXISTS {keyspace}.last_reads (
    store_id uuid,
    topic_id uuid,
    partition int,
    epoch bigint,
    record frozen<tuple<bigint, timestamp>>,
    PRIMARY KEY ((store_id), topic_id, partition, epoch)
);

-- The start and the end of the outages that a standby must be repaired for, and when a person last said that it was.
ALTER TABLE {keyspace}.store ADD (
    standby_outage frozen<tuple<timestamp, timestamp>>,
    standby_repaired_at timestamp
);
