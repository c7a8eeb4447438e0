//! Ids that are known to be valid.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};
use smol_str::SmolStr;

const MAX_BYTES: usize = 256;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    #[error("is missing or blank")]
    Blank,
    #[error("is {0} bytes long, and the limit is {MAX_BYTES}")]
    TooLong(usize),
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(SmolStr);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse().map_err(|error| format!("the id {error}"))
            }
        }

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = IdError;

            fn from_str(text: &str) -> Result<Self, IdError> {
                match text.len() {
                    _ if text.trim_start().is_empty() => Err(IdError::Blank),
                    ..=MAX_BYTES => Ok(Self(text.into())),
                    length => Err(IdError::TooLong(length)),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

id!(PlayerId);
id!(
    /// Anything of a player's that has a total and a level of its own: a unit, a weapon, the account.
    MiniId
);
id!(CurveName);
id!(
    /// A match or a grant.
    EventId
);

impl EventId {
    /// Stored in rollups, so it can never change.
    pub fn short_hash(&self) -> u32 {
        murmur2::murmur2(self.0.as_bytes(), 0)
    }
}

impl CurveName {
    /// The curve of every mini that no rule assigns to another.
    pub const DEFAULT: Self = Self(SmolStr::new_inline("default"));
}

/// One mini, or every mini whose id starts so. It is written as an id, or as a prefix and a `*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub enum MiniPattern {
    Exact(MiniId),
    Prefix(SmolStr),
}

impl MiniPattern {
    pub fn matches(&self, mini: &MiniId) -> bool {
        match self {
            Self::Exact(id) => id == mini,
            Self::Prefix(prefix) => mini.0.starts_with(prefix.as_str()),
        }
    }
}

impl FromStr for MiniPattern {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let id: MiniId = text.parse()?;
        Ok(text.strip_suffix('*').map_or(Self::Exact(id), |prefix| Self::Prefix(prefix.into())))
    }
}

impl TryFrom<String> for MiniPattern {
    type Error = IdError;

    fn try_from(text: String) -> Result<Self, IdError> {
        text.parse()
    }
}

impl fmt::Display for MiniPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(id) => id.fmt(f),
            Self::Prefix(prefix) => write!(f, "{prefix}*"),
        }
    }
}

impl Serialize for MiniPattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl PlayerId {
    /// The player's partition in the by-player and level-up topics: the one that Java's producer
    /// would choose for this key.
    pub fn partition(&self, partitions: u32) -> i32 {
        const KAFKA_SEED: u32 = 0x9747_b28c;
        ((murmur2::murmur2(self.0.as_bytes(), KAFKA_SEED) & 0x7fff_ffff) % partitions) as i32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_not_blank_and_at_most_256_bytes() {
        assert_eq!("".parse::<PlayerId>(), Err(IdError::Blank));
        assert_eq!(" \t\u{a0}".parse::<PlayerId>(), Err(IdError::Blank));
        assert_eq!("é".repeat(129).parse::<PlayerId>(), Err(IdError::TooLong(258)));
        assert_eq!("é".repeat(128).parse::<PlayerId>().unwrap().as_str().len(), 256);
        assert_eq!(" a ".parse::<PlayerId>().unwrap().to_string(), " a ");
    }

    #[test]
    fn players_are_partitioned_as_java_would() {
        // Java's Utils.murmur2 gives these hashes.
        for (key, hash) in [("21", -973_932_308), ("foobar", -790_332_482), ("abc", 479_470_107)] {
            assert_eq!(key.parse::<PlayerId>().unwrap().partition(1009), (hash & i32::MAX) % 1009);
        }
    }
}
