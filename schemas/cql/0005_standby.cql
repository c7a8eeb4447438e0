-- Every statement can be repeated: init passes over columns that exist.

-- When the standby datacenters last took a write, and the last stretch in which they did not.
-- standby_probe is the write that they are asked to take.
ALTER TABLE {keyspace}.store ADD (
    standby_probe boolean,
    standby_reached_at timestamp,
    standby_missed frozen<tuple<timestamp, timestamp>>
);
