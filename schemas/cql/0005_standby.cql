-- Every statement can be repeated, and all of it only adds: schema 1 still runs on it.

-- When the standby datacenters last took a write, and the last stretch in which they did not.
-- standby_probe is the write that they are asked to take.
ALTER TABLE {keyspace}.store ADD IF NOT EXISTS (
    standby_probe boolean,
    standby_reached_at timestamp,
    standby_missed frozen<tuple<timestamp, timestamp>>
);
