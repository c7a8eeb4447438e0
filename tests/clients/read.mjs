// Reads so many records of a topic with KafkaJS, with no codec added.

import { Kafka, logLevel } from "kafkajs";

const [brokers, topic, wanted] = process.argv.slice(2);
const consumer = new Kafka({ brokers: [brokers], logLevel: logLevel.ERROR }).consumer({ groupId: `${topic}-kafkajs` });
setTimeout(() => process.exit(1), 120_000);
consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || process.exit(1));

let read = 0;
await consumer.connect();
await consumer.subscribe({ topic, fromBeginning: true });
await consumer.run({
  async eachMessage() {
    read += 1;
    if (read === Number(wanted)) process.stdout.write(`read ${read}\n`, () => process.exit(0));
  },
});
