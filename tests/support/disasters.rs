//! What retention and mistakes do to a deployment's topics. Each is named by what follows `NAME.`.

use rdkafka::admin::{AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::{Offset, TopicPartitionList};

use super::deployment::Deployment;
use super::servers::{DEADLINE, admin, block_on, saw, wait_for};

impl Deployment {
    pub fn delete_records(&self, topic: &str, partition: i32, before: Offset) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.topic(topic), partition, before).unwrap();
        block_on(admin(&self.host).delete_records(&offsets, &AdminOptions::new())).unwrap();
    }

    /// Deletes every record, as retention would.
    pub fn expire(&self, topic: &str) {
        (0..self.partitions_of(topic)).for_each(|partition| self.delete_records(topic, partition, Offset::End));
    }

    pub fn delete_topic(&self, topic: &str) {
        let deleted = block_on(admin(&self.host).delete_topics(&[&self.topic(topic)], &AdminOptions::new()));
        deleted.unwrap().remove(0).unwrap();
        wait_for("the topic to go", || self.partitions_of(topic) == 0);
    }

    /// Deletes a topic and makes it again by hand, with the settings that `init` would give it.
    pub fn recreate_topic(&self, topic: &str) {
        let partitions = self.partitions_of(topic);
        self.delete_topic(topic);
        self.create_topic(topic, partitions, &[("retention.ms", "-1")]);
    }

    pub fn create_topic(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) {
        let name = self.topic(topic);
        let new = NewTopic { config: settings.into(), ..NewTopic::new(&name, partitions, TopicReplication::Fixed(1)) };
        block_on(admin(&self.host).create_topics(&[new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        wait_for("the topic to be there", || self.partitions_of(topic) == partitions);
    }

    pub fn add_partitions(&self, topic: &str, more: i32) {
        let name = self.topic(topic);
        let total = self.partitions_of(topic) + more;
        let new = [NewPartitions::new(&name, total as usize)];
        block_on(admin(&self.host).create_partitions(&new, &AdminOptions::new())).unwrap().remove(0).unwrap();
        wait_for("the partitions to be there", || self.partitions_of(topic) == total);
    }

    /// Deletes a group's offsets, as the broker does once the group has been empty for a week.
    pub fn expire_group(&self, group: &str) {
        let admin = admin(&self.host);
        let group = self.topic(group);
        wait_for("the group to be empty", || {
            let deleted = block_on(admin.delete_groups(&[&group], &AdminOptions::new())).unwrap().remove(0);
            saw(format_args!("{deleted:?}"));
            deleted.is_ok()
        });
    }

    /// Leaves a new store, and a by-player topic that cannot refill it.
    pub fn lose_keyspace_and_input(&self) {
        self.cql("DROP KEYSPACE {name}");
        self.expire("by-player");
        self.ok("init");
    }

    pub fn partitions_of(&self, topic: &str) -> i32 {
        let metadata = admin(&self.host).inner().fetch_metadata(Some(&self.topic(topic)), DEADLINE).unwrap();
        let partitions = metadata.topics()[0].partitions().len();
        saw(format_args!("{topic} has {partitions} partitions"));
        partitions as i32
    }
}
