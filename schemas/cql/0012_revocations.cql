-- Every statement can be repeated: init passes over columns that exist.
--
-- Two columns gain a meaning here. A value of sums.marks is 65,536 times the mini's round plus its level, so in round 0
-- it is the level. A ledger row of kind 2 is a match's awards that were out of season, and do not count.

ALTER TABLE {keyspace}.checkpoints ADD (
    -- The id of the level-revoked topic, the offset before which it is in the marks, and that offset as of the durable point.
    revoked frozen<tuple<uuid, bigint, bigint>>,
    -- The id of the last walk that published every mini on the progress topic, now and as of the durable point. Nil is none.
    progress_walked frozen<tuple<uuid, uuid>>
);
