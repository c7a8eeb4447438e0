-- Every statement can be repeated. {keyspace} stands for the configured name.

-- One row: which store this is, and what is fixed for its life.
CREATE TABLE IF NOT EXISTS {keyspace}.store (
    singleton int PRIMARY KEY,
    store_id uuid, -- version 7, so a later one is greater
    home_datacenter text,
    partitions int,
    -- The keys are the migrations that have been applied. Only earlier releases read the values.
    migrations map<int, int>
);

-- One player's share of a match or grant; each of its awards is an entry. The amounts are in the
-- key, so a row is never overwritten with other XP. Rows are never changed, and never expire.
CREATE TABLE IF NOT EXISTS {keyspace}.ledger (
    player text,
    event_time timestamp,
    kind tinyint, -- 0 a match, 1 a grant
    event_id text,
    xp frozen<map<text, bigint>>,
    paid_levels frozen<map<text, int>>,
    arrived_at timestamp,
    datacenter text,
    mode text,
    reason text,
    author text,
    late boolean,
    PRIMARY KEY ((player), event_time, kind, event_id, xp, paid_levels)
) WITH read_repair = 'BLOCKING';

-- All that is derived from a player's ledger. A sum is (entries covered, XP, paid levels).
-- Write timestamps here are not times: the fuller sum, the later rollup and the higher mark win
-- in any order of arrival. They are above 2^60, so a manual write that is stamped with the time of day does nothing.
CREATE TABLE IF NOT EXISTS {keyspace}.sums (
    player text,
    parent int, -- the period that holds this one, or 0 for a year
    period int, -- 2026, 202603 or 20260302
    sum frozen<tuple<bigint, map<text, bigint>, map<text, int>>>,
    -- By store id: the cutoff, and the sum of every entry before it. That of the greatest id counts,
    -- so one that was made for a lost keyspace cannot replace this one's.
    rollups map<uuid, frozen<tuple<date, tuple<bigint, map<text, bigint>, map<text, int>>>>> STATIC,
    -- The highest level announced for each mini.
    marks map<text, int> STATIC,
    PRIMARY KEY ((player), parent, period)
) WITH read_repair = 'BLOCKING';

-- How far each by-player partition is known to be in this store.
CREATE TABLE IF NOT EXISTS {keyspace}.checkpoints (
    store_id uuid,
    partition int,
    input_offset bigint,
    refill_to bigint,
    level_up_offset bigint,
    curve_walked int,
    saved_at timestamp,
    -- Input that retention deleted before this store had it.
    gap frozen<tuple<bigint, bigint>>,
    PRIMARY KEY ((store_id), partition)
);

-- A copy of the curves topic, for reads.
CREATE TABLE IF NOT EXISTS {keyspace}.curves (
    singleton int,
    version int,
    xp_to_next frozen<list<bigint>>,
    author text,
    note text,
    applied_at timestamp,
    PRIMARY KEY ((singleton), version)
);

-- The last event applied from each source, for `status`.
CREATE TABLE IF NOT EXISTS {keyspace}.sources (
    singleton int,
    source text,
    arrived_at timestamp,
    event_time timestamp,
    PRIMARY KEY ((singleton), source)
);
