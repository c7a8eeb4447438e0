"""Pays each level-up once, and takes revoked ones back: subscriber.py BROKERS LEVEL_UP_TOPIC GROUP DATABASE"""

import sqlite3
import sys

from confluent_kafka import Consumer
from xpledger.v1.xpledger_pb2 import LevelRevoked, LevelUp


def pay(database: sqlite3.Connection, level_up: LevelUp) -> str:
    """The id and the reward are one transaction, so a level-up that is read again pays nothing."""
    with database:
        if database.execute("SELECT 1 FROM revoked WHERE level_up_id = ?", [level_up.id]).fetchone():
            return "already revoked"
        if database.execute("INSERT OR IGNORE INTO paid VALUES (?)", [level_up.id]).rowcount == 0:
            return "already paid"
        database.execute("INSERT INTO gold VALUES (?, ?)", [level_up.player_id, 100 * level_up.level])
        return "paid"


def take_back(database: sqlite3.Connection, revoked: LevelRevoked) -> str:
    """The two topics have no order between them. If the level-up is still to come, the id keeps it from being paid."""
    with database:
        if database.execute("INSERT OR IGNORE INTO revoked VALUES (?)", [revoked.level_up_id]).rowcount == 0:
            return "already revoked"
        if not database.execute("SELECT 1 FROM paid WHERE level_up_id = ?", [revoked.level_up_id]).fetchone():
            return "never paid"
        database.execute("INSERT INTO gold VALUES (?, ?)", [revoked.player_id, -100 * revoked.level])
        return "taken back"


def main(brokers: str, level_up_topic: str, group: str, path: str) -> None:
    database = sqlite3.connect(path)
    database.execute("CREATE TABLE IF NOT EXISTS paid (level_up_id TEXT PRIMARY KEY)")
    database.execute("CREATE TABLE IF NOT EXISTS revoked (level_up_id TEXT PRIMARY KEY)")
    database.execute("CREATE TABLE IF NOT EXISTS gold (player_id TEXT, amount INTEGER)")
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": group,
            # Without this, level-ups of aborted transactions are read too. Java's default is the other.
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "enable.auto.offset.store": False,
        }
    )
    consumer.subscribe([level_up_topic, level_up_topic.removesuffix("level-up") + "level-revoked"])
    while True:
        record = consumer.poll(1)
        if record is None:
            continue
        if record.error():
            print(record.error(), file=sys.stderr)
            continue
        if record.topic() == level_up_topic:
            message = LevelUp.FromString(record.value())
            outcome = pay(database, message)
        else:
            message = LevelRevoked.FromString(record.value())
            outcome = take_back(database, message)
        print(f"{outcome}: {message.player_id!r} {message.mini_id!r} level {message.level}", flush=True)
        consumer.store_offsets(record)


if __name__ == "__main__":
    main(*sys.argv[1:])
