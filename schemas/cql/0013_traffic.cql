-- Every statement can be repeated.

-- What arrived from each source, for the console's charts and for finding a source that has gone quiet.
-- Each owner writes rows of its own, with the number of awards as the write timestamp, and a reader adds them up.
CREATE TABLE IF NOT EXISTS {keyspace}.traffic (
    day int,
    period_start timestamp,
    source text,
    writer uuid,
    awards bigint,
    -- The longest time from an event to its arrival.
    lateness_ms bigint,
    PRIMARY KEY (day, period_start, source, writer)
) WITH default_time_to_live = 259200;
