-- Every statement can be repeated.

-- When the standby datacenters last took a write, and the last stretch in which they did not.
-- standby_probe is the write that they are asked to take.
ALTER TABLE {keyspace}.store ADD IF NOT EXISTS (
    standby_probe boolean,
    standby_reached_at timestamp,
    standby_missed frozen<tuple<timestamp, timestamp>>
);
