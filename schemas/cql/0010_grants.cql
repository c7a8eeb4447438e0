-- Every statement can be repeated.

-- Where messages are on the grants topic: from start_offset up to, and not including, end_offset.
-- lookup is a hash of the topic's id and of what the messages are found by: a grant's id, a message's first
-- award, or being an adjustment. Ids and awards are hashed with a salt of activity_salts.
-- The source "grant locations" in source_offsets says how far the topic is in this table.
CREATE TABLE IF NOT EXISTS {keyspace}.grant_locations (
    lookup uuid,
    partition int,
    start_offset bigint,
    end_offset bigint,
    PRIMARY KEY ((lookup), partition, start_offset, end_offset)
) WITH CLUSTERING ORDER BY (partition DESC, start_offset DESC, end_offset DESC);
