-- Every statement can be repeated.

-- Who did what, as JSON, for 400 days. month is as in 202603. id is a version 7 UUID, whose text sorts by time.
CREATE TABLE IF NOT EXISTS {keyspace}.activity (
    month int,
    id text,
    record text,
    PRIMARY KEY (month, id)
) WITH CLUSTERING ORDER BY (id DESC) AND default_time_to_live = 34560000;
