"""Pays a reward once for each level-up: subscriber.py BROKERS TOPIC GROUP DATABASE"""

import sqlite3
import sys

from confluent_kafka import Consumer
from xpledger.v1.xpledger_pb2 import LevelUp


def pay(database: sqlite3.Connection, level_up: LevelUp) -> bool:
    """The id and the reward are one transaction, so a level-up that is read again pays nothing."""
    with database:
        is_new = database.execute("INSERT OR IGNORE INTO paid VALUES (?)", [level_up.id]).rowcount == 1
        if is_new:
            database.execute("INSERT INTO gold VALUES (?, ?)", [level_up.player_id, 100 * level_up.level])
    return is_new


def main(brokers: str, topic: str, group: str, path: str) -> None:
    database = sqlite3.connect(path)
    database.execute("CREATE TABLE IF NOT EXISTS paid (level_up_id TEXT PRIMARY KEY)")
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
    consumer.subscribe([topic])
    while True:
        record = consumer.poll(1)
        if record is None:
            continue
        if record.error():
            print(record.error(), file=sys.stderr)
            continue
        level_up = LevelUp.FromString(record.value())
        outcome = "paid" if pay(database, level_up) else "already paid"
        print(f"{outcome}: {level_up.player_id!r} {level_up.mini_id!r} level {level_up.level}", flush=True)
        consumer.store_offsets(record)


if __name__ == "__main__":
    main(*sys.argv[1:])
