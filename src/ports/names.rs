//! The topics, groups and transactional ids that a deployment owns.

use crate::ledger::Kind;
use crate::wire::announcement::OutputTopic;
use crate::wire::input::Source;

/// Every name starts with the deployment's, so one ACL prefix covers them.
#[derive(Debug)]
pub struct Names {
    /// Also that of the keyspace.
    pub name: String,
    pub by_player: String,
    pub level_up: String,
    pub revoked: String,
    /// It stays empty unless `kafka.progress` is on.
    pub progress: String,
    pub grants: String,
    pub curves: String,
    pub dead_letter: String,
    /// The ids of dead letters that were retried or dismissed.
    pub closed_letter: String,
    pub journal: String,
    pub erasures: String,
}

impl Names {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            by_player: format!("{name}.by-player"),
            level_up: format!("{name}.level-up"),
            revoked: format!("{name}.level-revoked"),
            progress: format!("{name}.progress"),
            grants: format!("{name}.grants"),
            curves: format!("{name}.curves"),
            dead_letter: format!("{name}.dead-letter"),
            closed_letter: format!("{name}.closed-letter"),
            journal: format!("{name}.journal"),
            erasures: format!("{name}.erasures"),
        }
    }

    /// Of any deployment.
    pub fn is_by_player(topic: &str) -> bool {
        topic.ends_with(".by-player")
    }

    /// Each topic with the number of partitions that it is created with.
    pub fn topics(&self, partitions: u32) -> [(&str, u32); 10] {
        [
            (&self.by_player, partitions),
            (&self.level_up, partitions),
            (&self.revoked, partitions),
            (&self.progress, partitions),
            (&self.grants, 1),
            (&self.curves, 1),
            (&self.dead_letter, 1),
            (&self.closed_letter, 1),
            (&self.journal, 1),
            (&self.erasures, 1),
        ]
    }

    /// The topics that `kafka.retention` lets expire. The only other that holds players' ids is the progress topic.
    pub fn with_player_ids(&self) -> [&str; 5] {
        [&self.by_player, &self.level_up, &self.revoked, &self.grants, &self.dead_letter]
    }

    /// The topics that have a player in the partition of their owner.
    pub fn split_by_owner(&self) -> [String; 3] {
        [&self.level_up, &self.revoked, &self.by_player].map(String::clone)
    }

    pub fn output(&self, topic: OutputTopic) -> &String {
        match topic {
            OutputTopic::LevelUp => &self.level_up,
            OutputTopic::Revoked => &self.revoked,
        }
    }

    pub fn output_named(&self, name: &str) -> Option<OutputTopic> {
        OutputTopic::ALL.into_iter().find(|topic| self.output(*topic) == name)
    }

    pub fn grants_source(&self) -> Source {
        Source::new(Source::GRANTS, &self.grants, Kind::Grant)
    }

    pub fn apply_group(&self) -> String {
        format!("{}.apply", self.name)
    }

    pub fn route_group(&self, source: &Source) -> String {
        format!("{}.route.{}", self.name, source.name)
    }

    pub fn apply_transactions(&self, instance: &str) -> String {
        format!("{}.apply.{instance}", self.name)
    }

    pub fn grant_transactions(&self) -> String {
        format!("{}.grant", self.name)
    }

    pub fn curve_transactions(&self) -> String {
        format!("{}.curve", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_and_transactional_ids_are_under_the_name() {
        let names = Names::new("xp");
        assert_eq!([names.apply_group(), names.route_group(&names.grants_source())], ["xp.apply", "xp.route.grants"]);
        assert_eq!([names.apply_transactions("1"), names.grant_transactions()], ["xp.apply.1", "xp.grant"]);
    }
}
