-- Every statement can be repeated.

-- Console sessions that somebody signed out of. A row lasts a day, which is longer than any session.
CREATE TABLE IF NOT EXISTS {keyspace}.ended_sessions (
    id uuid PRIMARY KEY
) WITH default_time_to_live = 86400;

-- Which records of the activity log concern a player or a grant. subject is a salted hash of the player's
-- or the grant's id, and id is activity.id. A row lasts as long as the record.
CREATE TABLE IF NOT EXISTS {keyspace}.activity_by_subject (
    subject uuid,
    id text,
    PRIMARY KEY (subject, id)
) WITH CLUSTERING ORDER BY (id DESC) AND default_time_to_live = 34560000;

-- The salt of those hashes. There are several only if several processes made the first one at once.
CREATE TABLE IF NOT EXISTS {keyspace}.activity_salts (
    salt uuid PRIMARY KEY
);
