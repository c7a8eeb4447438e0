"""A game server reports one match: producer.py BROKERS TOPIC PLAYER MINI XP"""

import sys
import uuid

from confluent_kafka import KafkaError, Message, Producer
from xpledger.v1.xpledger_pb2 import Award, MatchEnded


def check(error: KafkaError | None, _: Message) -> None:
    if error:
        sys.exit(f"the match was not delivered: {error}")


def main(brokers: str, topic: str, player: str, mini: str, xp: str) -> None:
    # The id and the time are chosen once. A retry that keeps both can never count twice.
    match = MatchEnded(match_id=str(uuid.uuid4()), awards=[Award(player_id=player, mini_id=mini, xp=int(xp))])
    match.ended_at.GetCurrentTime()

    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True, "message.timeout.ms": 30_000})
    producer.produce(topic, match.SerializeToString(), on_delivery=check)
    producer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
