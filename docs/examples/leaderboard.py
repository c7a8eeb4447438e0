"""Keeps a leaderboard of one mini, and prints its top ten as they change: leaderboard.py BROKERS TOPIC GROUP MINI"""

import heapq
import json
import sys

from confluent_kafka import Consumer
from xpledger.v1.xpledger_pb2 import Progress


def main(brokers: str, topic: str, group: str, mini: str) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": group,
            "isolation.level": "read_committed",
            # The totals are in memory, so each start reads the whole topic. Compaction keeps it short.
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
        }
    )
    consumer.subscribe([topic])
    totals: dict[str, int] = {}
    shown: list[tuple[str, int]] = []
    while True:
        for record in consumer.consume(10_000, 1):
            if record.error():
                print(record.error(), file=sys.stderr)
                continue
            player_id, mini_id = json.loads(record.key() or b"")
            if mini_id != mini:
                continue
            if record.value() is None:
                # The player is erased.
                totals.pop(player_id, None)
            else:
                totals[player_id] = Progress.FromString(record.value()).total_xp
        top = heapq.nsmallest(10, totals.items(), key=lambda row: (-row[1], row[0]))
        if top != shown:
            shown = top
            print(json.dumps(top), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
