//! A user's librdkafka properties: which are allowed, and how they fit beside ours.

use std::collections::BTreeMap;

use crate::ports::{Fault, Result};

/// By their main names. The client applies properties in no fixed order, so of two names either could win.
pub type Properties = BTreeMap<String, String>;

/// Each alias, and its main name.
const ALIASES: [(&str, &str); 11] = [
    ("compression.type", "compression.codec"),
    ("topic.compression.type", "topic.compression.codec"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("topic.delivery.timeout.ms", "message.timeout.ms"),
    ("topic.message.timeout.ms", "message.timeout.ms"),
    ("linger.ms", "queue.buffering.max.ms"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("retries", "message.send.max.retries"),
    ("sasl.mechanism", "sasl.mechanisms"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
];

/// Properties that a user may not change: the values that are the same as ours, and the reason.
const RESERVED: [(&str, &[&str], &str); 18] = [
    ("acks", &["all", "-1"], "an acknowledged award could be lost"),
    ("request.required.acks", &["all", "-1"], "an acknowledged award could be lost"),
    ("enable.idempotence", &["true"], "retries could reorder records"),
    ("delivery.report.only.error", &["false"], "deliveries must be seen"),
    ("isolation.level", &["read_committed"], "aborted records would count"),
    ("enable.auto.commit", &["false"], "offsets could pass records that are not stored"),
    ("enable.auto.offset.store", &["false"], "offsets could pass records that are not stored"),
    ("auto.offset.reset", &[], "records could be skipped, or a gap go unreported"),
    ("enable.partition.eof", &["false"], "the end of a partition is not an error"),
    ("allow.auto.create.topics", &["false"], "a topic could get the wrong partition count"),
    ("partitioner", &["murmur2_random", "murmur2"], "a player's partition is fixed"),
    ("group.protocol", &["classic"], "fencing relies on eager rebalances"),
    ("partition.assignment.strategy", &["roundrobin"], "fencing relies on eager rebalances"),
    ("group.instance.id", &[], "fencing relies on eager rebalances"),
    ("group.id", &[], "groups are named after `name`"),
    ("transactional.id", &[], "each process needs its own"),
    ("bootstrap.servers", &[], "that is what `brokers` is for"),
    ("metadata.broker.list", &[], "that is what `brokers` is for"),
];

pub fn from_user(given: &BTreeMap<String, String>) -> Result<Properties> {
    for (key, same_as_ours, reason) in RESERVED {
        // librdkafka also takes a topic's properties with this prefix.
        let mut values = [key.to_owned(), format!("topic.{key}")].into_iter().filter_map(|key| given.get(&key));
        if values.any(|value| !same_as_ours.contains(&value.as_str())) {
            return Err(Fault::Fatal(format!("remove the Kafka property {key} from the configuration: {reason}")));
        }
    }
    for (key, value) in given {
        let contradicts =
            |(other, its_value): &(&String, &String)| main_name(other) == main_name(key) && *its_value != value;
        if let Some((other, _)) = given.iter().find(contradicts) {
            return Err(Fault::Fatal(format!("{key} and {other} are one Kafka property with two values: remove one")));
        }
    }
    Ok(given.iter().map(|(key, value)| (main_name(key).to_owned(), value.clone())).collect())
}

pub fn main_name(key: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, main)| main)
}

/// librdkafka refuses some pairs of values. A user sets one value for all clients, and cannot see the other, ours.
pub fn reconcile(all: &mut Properties, user: &Properties) {
    let number = |all: &Properties, key: &str| all.get(key).and_then(|value| value.trim().parse::<f64>().ok());
    let lower = |all: &mut Properties, key: &str, most: f64| {
        if number(all, key).is_some_and(|value| value > most) {
            all.insert(key.to_owned(), most.floor().to_string());
        }
    };
    // A transaction's requests and records must not wait for longer than it lasts.
    if let Some(timeout) = number(all, "transaction.timeout.ms").filter(|_| all.contains_key("transactional.id")) {
        lower(all, "socket.timeout.ms", timeout);
        lower(all, "queue.buffering.max.ms", timeout / 2.0);
    }
    // A broker sends a consumer a record that is larger than a fetch, so this keeps fetches small and loses nothing.
    if let Some(fetch_bytes) = number(all, "fetch.max.bytes").filter(|_| all.contains_key("group.id")) {
        lower(all, "message.max.bytes", fetch_bytes);
    }
    for (theirs, ours) in
        [("session.timeout.ms", "max.poll.interval.ms"), ("reconnect.backoff.ms", "reconnect.backoff.max.ms")]
    {
        if let (Some(least), Some(value)) = (number(all, theirs), number(all, ours))
            && value < least
            && !user.contains_key(ours)
        {
            all.insert(ours.to_owned(), least.to_string());
        }
    }
}
