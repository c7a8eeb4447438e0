//! Which of Cassandra's errors pass by themselves, and which never will.

use scylla::errors::{DbError, ExecutionError, PrepareError, RequestAttemptError};

use crate::ports::{Fault, Server};
use crate::primitives::PlayerId;

/// `text` is the message for people.
pub fn classify(error: &ExecutionError, text: String) -> Fault {
    let attempt = match error {
        ExecutionError::LastAttemptError(attempt) => attempt,
        ExecutionError::PrepareError(PrepareError::AllAttemptsFailed { first_attempt }) => first_attempt,
        // A value that the protocol cannot carry.
        ExecutionError::BadQuery(_) => return Fault::Invalid(text),
        _ => return Fault::Unavailable(Server::Cassandra, text),
    };
    match attempt {
        RequestAttemptError::DbError(error, message) => classify_reply(error, message, text),
        RequestAttemptError::SerializationError(_) | RequestAttemptError::CqlRequestSerialization(_) => {
            Fault::Invalid(text)
        }
        _ => Fault::Unavailable(Server::Cassandra, text),
    }
}

fn classify_reply(error: &DbError, message: &str, text: String) -> Fault {
    match error {
        // A dropped keyspace is no fault of the data, and `init` brings it back. It has no code of its own.
        DbError::Invalid if ["does not exist", "unconfigured table"].iter().any(|words| message.contains(words)) => {
            Fault::Unavailable(Server::Cassandra, text)
        }
        DbError::Invalid | DbError::FunctionFailure { .. } => Fault::Invalid(text),
        DbError::Unauthorized | DbError::AuthenticationError | DbError::SyntaxError | DbError::ConfigError => {
            Fault::Refused(text)
        }
        // Timeouts, overload, missing replicas, and failures on one that may be gone at the next try.
        _ => Fault::Unavailable(Server::Cassandra, text),
    }
}

/// Cassandra names the keys of a request that it refuses, and that reason goes into logs and checkpoints.
pub fn without_ids<'a>(players: impl IntoIterator<Item = &'a PlayerId>) -> impl FnOnce(Fault) -> Fault {
    |fault| match fault {
        Fault::Invalid(text) => Fault::Invalid(players.into_iter().fold(text, hide)),
        other => other,
    }
}

/// Leaves the id where it is only a part of a longer word or number.
fn hide(text: String, player: &PlayerId) -> String {
    let mut hidden = String::new();
    let mut parts = text.split(player.as_str());
    hidden.extend(parts.next());
    for after in parts {
        let is_part = hidden.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        hidden.extend([if is_part { player.as_str() } else { "PLAYER" }, after]);
    }
    hidden
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_no_player() {
        let players: [PlayerId; 2] = ["ana", "7"].map(|id| id.parse().unwrap());
        let invalid = |text: &str| Fault::Invalid(text.into());
        let hidden = without_ids(&players)(invalid("analysis of 17 keys: sums.ana, ledger.7"));
        assert_eq!(hidden, invalid("analysis of 17 keys: sums.PLAYER, ledger.PLAYER"));
    }
}
